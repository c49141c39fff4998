"""Running a study: its queue, its planner, and the workers with their runners."""
