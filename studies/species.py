"""Presence-only records, scored on independent surveys: the NCEAS data of Elith et al. (2020).

python -m studies.species FOLDER [--all]

FOLDER has species.csv, and each region's presence, background and test files. The unlabelled rows
are the random background and the sites of the species' target group, which count as visited.
Finished species are kept in results/species.csv, so the same command resumes.
"""

import sys
from pathlib import Path

import pandas as pd
from sklearn.metrics import roc_auc_score

from autopu_optuna import AutoPUClassifier
from studies.markdown import RESULTS, markdown_table, write_result

FINISHED = RESULTS / "species.csv"


def auc_with_visited(folder: Path, species) -> float:
    presence, background = (
        pd.read_csv(folder / f"{species.region}_{part}.csv.gz")
        for part in ("presence", "background")
    )
    sites = presence[presence.target_group == species.target_group].drop_duplicates(["x", "y"])
    parts = [(presence[presence.spid == species.spid], 1, 1), (sites, 0, 1), (background, 0, 0)]
    names = species.predictors.split()
    table = pd.concat(
        [rows[names].assign(seen=seen, visited=visited) for rows, seen, visited in parts],
        ignore_index=True,
    )
    categorical = species.categorical.split()
    model = AutoPUClassifier(bias="visited", case_control=True, categorical=categorical, n_jobs=-1)
    model.fit(table.drop(columns="seen"), table.seen)
    test = pd.read_csv(folder / f"{species.test_file}.gz")
    return roc_auc_score(test[species.spid], model.predict_proba(test[names])[:, 1])


def main(folder: Path, everyone: bool) -> None:
    listed = pd.read_csv(folder / "species.csv").fillna({"categorical": ""})
    listed = listed[(listed.n_presence >= 5) & (everyone | (listed.develop == 1))]
    done = pd.read_csv(FINISHED, index_col=0).auc.to_dict() if FINISHED.exists() else {}
    for species in listed[~listed.spid.isin(done)].itertuples():
        done[species.spid] = round(auc_with_visited(folder, species), 4)
        pd.Series(done, name="auc").rename_axis("species").to_csv(FINISHED)
        print(species.spid, done[species.spid], flush=True)
    listed = listed.assign(auc=listed.spid.map(done))
    rows = [
        {
            "region": region,
            "species": len(own),
            "auto with --bias": f"{own.auc.mean():.3f}",
            "forest, target-group background": f"{own.forest_auc_target_group.mean():.3f}",
            "forest, random background": f"{own.forest_auc.mean():.3f}",
        }
        for region, own in [*listed.groupby("region"), ("all", listed)]
    ]
    command = "python -m studies.species FOLDER" + " --all" * everyone
    write_result(RESULTS / "species.md", "Mean AUC on species", command, markdown_table(rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]), "--all" in sys.argv)
