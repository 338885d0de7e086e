"""A link model in words: what it learned from, how it fared, and what its chances assume."""

from weighup.errors import listing
from weighup.link_prediction.fitting import CONTRADICTED, USUAL_UNKNOWN_SHARE
from weighup.link_prediction.model import LinkModel
from weighup.wording import counted, percent


def sentences(model: LinkModel) -> list[str]:
    """A verdict against the model comes first."""
    test = model.backtest
    lines = []
    if not test.beats_chance:
        lines.append(
            "Hidden ties were found no better than by chance, so do not rely on the ranking."
        )
    elif not test.beats_degrees:
        lines.append(
            "Hidden ties were found no better than by the nodes' degrees alone. Who is tied to "
            "whom added nothing that the test could show."
        )
    lines.append(_learned_from(model))
    lines += model.network.notes
    lines.append(
        f"Tested on {counted(test.hidden_ties, 'tie')}, hidden in turn: AUC "
        f"{test.auc.value:.3f} (90% interval {test.auc.low:.3f} to {test.auc.high:.3f}), against "
        f"{test.auc_of_degrees:.3f} from degrees alone."
    )
    return lines + _assumption(model)


def _learned_from(model: LinkModel) -> str:
    network = model.network
    graph = network.graph
    ties = counted(len(graph.ties), "tie")
    if not graph.first_side:
        return (
            f"Learned from {ties} among {counted(graph.size, 'node')}, in {listing(network.ends)}."
        )
    return (
        f"Learned from {ties} between two sides: {counted(graph.first_side, 'node')} in "
        f"{network.ends[0]!r} and {graph.size - graph.first_side:,} in {network.ends[1]!r}. No tie "
        "within a side is proposed."
    )


def _assumption(model: LinkModel) -> list[str]:
    share = model.unknown_share
    unknown = round(len(model.network.graph.ties) * share / (1 - share))
    lines = [
        f"The chances assume that {percent(share)} of all ties are unknown, at random: about "
        f"{unknown:,}. --unknown-share changes the chances, and not their order."
    ]
    if share == model.highest_unknown_share:
        lines.append(
            f"That is less than the usual {percent(USUAL_UNKNOWN_SHARE)}, as pairs like the best "
            "ones are too often known to be tied for more to be missing."
        )
    elif share > CONTRADICTED * model.highest_unknown_share:
        lines.append(
            "Yet pairs like the best ones are nearly all known to be tied, as if no more than "
            f"{percent(model.highest_unknown_share)} were unknown. If that holds throughout, the "
            "chances are too high."
        )
    return lines
