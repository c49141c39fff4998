"""The layout of a genome, which is an array with one code for each parameter."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial

from autopu_optuna.arrays import Floats
from autopu_optuna.samplers.codec import codec_for


class GenomeLayout:
    """The parameter and codec of each column in a `(genomes, parameters)` matrix of codes.

    Columns are sorted by name, so that the order of declaration cannot change a search.
    """

    def __init__(self, distributions: Mapping[str, BaseDistribution]) -> None:
        self.distributions = {name: distributions[name] for name in sorted(distributions)}
        self.codecs = {name: codec_for(name, each) for name, each in self.distributions.items()}

    def random(self, count: int, rng: np.random.Generator) -> Floats:
        """Return `count` genomes, with every code drawn uniformly."""
        genomes = rng.random((count, len(self.codecs)))
        for column, codec in enumerate(self.codecs.values()):
            genomes[:, column] = codec.draw(genomes[:, column])
        return genomes

    def columns(self, genomes: Floats) -> Floats:
        """Return the surrogate's features, with one row for each genome."""
        codecs = self.codecs.values()
        return np.hstack([codec.columns(genomes[:, column]) for column, codec in enumerate(codecs)])

    def decode(self, genome: Floats) -> dict[str, Any]:
        pairs = zip(self.codecs.items(), genome.tolist(), strict=True)
        return {name: codec.decode(code) for (name, codec), code in pairs}

    def overwrite(self, genome: Floats, params: Mapping[str, Any]) -> None:
        """Write the parameters into the genome, leaving its other codes as they are."""
        for column, (name, codec) in enumerate(self.codecs.items()):
            if name in params and not np.isnan(code := codec.encode(params[name])):
                genome[column] = code

    def learn(self, trials: Iterable[FrozenTrial], declared: "GenomeLayout") -> "GenomeLayout":
        """Return the layout with the trials' new parameters and ranges; itself if none is new."""
        news: dict[str, BaseDistribution] = {}
        for trial in trials:
            for name, seen in trial.distributions.items():
                if name in declared.codecs:
                    continue
                if not _covers(news.get(name, self.distributions.get(name)), seen):
                    news[name] = seen
        return GenomeLayout(self.distributions | news) if news else self

    def adopt(self, genomes: Floats, source: "GenomeLayout", rng: np.random.Generator) -> Floats:
        """Convert genomes from the `source` layout to this one. Missing codes are random."""
        adopted = self.random(len(genomes), rng)
        for new, old in zip(adopted, genomes, strict=True):
            self.overwrite(new, source.decode(old))
        return adopted


def _covers(known: BaseDistribution | None, seen: BaseDistribution) -> bool:
    numbers = (FloatDistribution, IntDistribution)
    if isinstance(known, numbers) and isinstance(seen, numbers):
        return known.step == seen.step and known.low <= seen.low and seen.high <= known.high
    return known == seen
