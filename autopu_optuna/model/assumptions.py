"""What a result's figures rest on, in a few sentences."""

from autopu_optuna.model.evidence import Evidence
from autopu_optuna.tables.remarks import counted, listing, quote


def assumption(evidence: Evidence, *, on_later_rows: bool) -> str:
    dataset, checked = evidence.dataset, len(evidence.rounds.checks)
    reasons = [] if dataset.bias is None else [*map(quote, dataset.bias.schema.names)]
    reasons += [] if dataset.times is None else ["a delay before labels arrive"]
    sample = "the labelled positives are a random sample of all positives"
    if reasons:
        sample = f"apart from {listing(reasons)}, {sample}"
    prior = evidence.aims.prior
    if checked:
        figures = "The count, hits" if prior is None else "The hits"
        sentences = [
            f"{figures}, precision and recall rest on the {counted(checked, 'checked row')}, and "
            "assume that a row's chance of being positive rises smoothly with its rank, and that "
            "the checked rows were chosen by rank or by chance. The recall of known positives, "
            "its lift and the AUC speak only of rows like the labelled ones: hidden positives may "
            "rank lower."
        ]
    else:
        sentences = [
            f"Every figure, the recall and lift too, assumes that {sample}. If the obvious ones "
            "were labelled first, the hidden ones rank lower than the known ones do"
            + (", and there are more than estimated." if prior is None else ".")
        ]
    if prior is not None:
        sentences.append(
            f"The count is set by the given prior of {prior:g}, and the hits and precision are "
            "held to it."
        )
    if dataset.bias is not None:
        sentences.append(
            "A bias column must date from before the labels: if being known raised it, as with "
            "citations, the count and the precision are far too high."
        )
    if dataset.explains_labels:
        sentences.append(
            "The recall of known positives goes by the features alone, against unlabelled rows "
            "that were as likely to be labelled."
        )
    if on_later_rows:
        sentences.append(
            "Precision and recall for new rows were measured on the latest rows, with a model of "
            "the earlier ones, and assume that the coming period is like the last."
        )
    elif dataset.times is not None:
        sentences.append(
            "There were too few earlier or later positives to measure across time, so precision "
            "and recall for new rows assume that nothing changes."
        )
    return " ".join(sentences)
