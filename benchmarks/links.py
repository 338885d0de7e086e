"""Links

A share of the ties is hidden at random, and AUC compares them with random pairs that have no tie.
Each figure is the mean over five splits, with the range of weighup's. The million ties are
simulated, with nested groups and heavy-tailed degrees, and have one split. The yeast graph is by
von Mering et al. (2002), and the human one is Grover and Leskovec's (2016) part of BioGRID, both as
SEAL's authors prepared them. SEAL, a graph network, has a published 0.979 on yeast, where common
neighbours have 0.894 (Zhang and Chen, 2018). weighup's features were chosen on other splits of
these two graphs.

The first peer is LightGBM on NetworkX's indices (degrees, common neighbours, Jaccard, Adamic–Adar,
resource allocation), trained on three rounds of hidden ties, or one for the million. The second is
node2vec with p = q = 1, by gensim, on the first split. Times are from the list of ties to the test
pairs' scores. weighup's includes its calibration and its own test. The target is twice the first
peer's speed. The last columns are for `top(1000)` on the first split, told the true unknown share:
the sum of its chances, the hidden ties that it held, and its time.

The speed target is missed, against a peer with a far lower AUC. On the human graph, about half of
a fit computes the features of 20 rounds. Most of the rest grows six forests, three of which only
measure what degrees alone would do.
"""

import statistics
from functools import partial

import lightgbm
import networkx as nx
import numpy as np
import polars as pl
from gensim.models import Word2Vec
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import weighup as wu
from benchmarks.panel import DATA
from benchmarks.race import duration, timed

MOST_TESTED = 20_000  # hidden ties, and as many untied pairs


def proteins(name):
    return pl.read_csv(DATA / name / "edges.csv.gz").to_numpy()


def simulated(nodes=200_000, draws=1_470_000):
    """A tie's second node is from the first one's 20, its 200 or all, in proportion to weights."""
    random = np.random.default_rng(0)
    bounds = np.cumsum(np.append(0, 1 + random.pareto(1.8, nodes)))
    a = bounds.searchsorted(random.uniform(0, bounds[-1], draws)) - 1
    size = random.choice([20, 200, nodes], draws, p=[0.55, 0.25, 0.2])
    start = a // size * size
    b = bounds.searchsorted(random.uniform(bounds[start], bounds[start + size])) - 1
    return distinct_pairs(a, b)


def distinct_pairs(a, b):
    pairs = pl.DataFrame({"a": np.minimum(a, b), "b": np.maximum(a, b)})
    return pairs.filter(a != b).unique(maintain_order=True).to_numpy()


def is_in(pairs, ties):
    return np.isin(pairs @ [2**32, 1], ties @ [2**32, 1])


def untied_pairs(ties, count, random):
    pairs = distinct_pairs(*random.integers(ties.max() + 1, size=(2, int(1.1 * count))))
    return pairs[~is_in(pairs, ties)][:count]


def by_weighup(known, pairs):
    model = wu.LinkPredictor().fit(known)
    return model.predict_proba(pairs)[:, 1]


def indices(ties, pairs):
    graph = nx.Graph(ties.tolist())
    graph.add_nodes_from(pairs.ravel().tolist())
    pairs = pairs.tolist()
    degrees = np.sort([(graph.degree(a), graph.degree(b)) for a, b in pairs])
    shared = [len(nx.common_neighbors(graph, a, b)) for a, b in pairs]
    kinds = nx.jaccard_coefficient, nx.adamic_adar_index, nx.resource_allocation_index
    scores = [[score for *_, score in kind(graph, pairs)] for kind in kinds]
    return np.column_stack([degrees, degrees.prod(axis=1), shared, *scores])


def by_indices(known, pairs):
    random = np.random.default_rng(0)
    features, labels = [], []
    for turn in range(3 if len(known) < 100_000 else 1):
        is_hidden = np.arange(len(known)) % 10 == turn
        hidden = known[is_hidden]
        untied = untied_pairs(known, len(hidden), random)
        features.append(indices(known[~is_hidden], np.vstack([hidden, untied])))
        labels += [1] * len(hidden) + [0] * len(untied)
    model = lightgbm.LGBMClassifier(verbose=-1).fit(np.vstack(features), labels)
    return model.predict_proba(indices(known, pairs))[:, 1]


def by_node2vec(known, pairs):
    """Ten walks of 40 steps from each node, and logistic regression on the vectors' products."""
    random = np.random.default_rng(0)
    ends = np.vstack([known, known[:, ::-1]])
    owners, partners = ends[ends[:, 0].argsort()].T
    walks = [np.unique(owners).repeat(10)]
    for _ in range(40):
        own = owners.searchsorted(walks[-1]), owners.searchsorted(walks[-1], "right")
        walks.append(partners[random.integers(*own)])
    sentences = random.permutation(np.array(walks).T).tolist()
    words = Word2Vec(sentences, vector_size=64, window=5, sg=1, epochs=1, min_count=0, workers=2).wv
    vectors = np.zeros((max(pairs.max(), known.max()) + 1, 64))
    vectors[words.index_to_key] = words.vectors
    training = np.vstack([known, untied_pairs(known, len(known), random)])
    is_tie = np.arange(len(training)) < len(known)
    model = LogisticRegression().fit(vectors[training].prod(axis=1), is_tie)
    return model.decision_function(vectors[pairs].prod(axis=1))


def row(name, ties, share, target, splits):
    areas = {by_weighup: [], by_indices: [], by_node2vec: []}
    times = {method: [] for method in areas}
    for split in range(splits):
        random = np.random.default_rng(100 + split)
        hidden, known = np.split(random.permutation(ties), [int(share * len(ties))])
        tested = hidden[:MOST_TESTED]
        pairs = np.vstack([tested, untied_pairs(ties, MOST_TESTED, random)])
        methods = list(areas) if split == 0 < splits - 1 else [by_weighup, by_indices]
        for method in methods:
            seconds, scores = timed(partial(method, known, pairs))
            areas[method].append(roc_auc_score(np.arange(len(pairs)) < len(tested), scores))
            times[method].append(seconds)
        if split == 0:
            model = wu.LinkPredictor(unknown_share=share).fit(known)
            search_time, proposals = timed(partial(model.top, 1000))
            found = is_in(proposals.table[:, :2].to_numpy(), hidden).sum()

    def summary(method):
        if not areas[method]:
            return ""
        return f"{np.mean(areas[method]):.3f} in {duration(statistics.median(times[method]))}"

    own = areas[by_weighup]
    ratio = statistics.median(np.divide(times[by_indices], times[by_weighup]))
    return [
        f"{name}, {len(known):,} known ties",
        summary(by_weighup) + (f" ({min(own):.4f} to {max(own):.4f})" if splits > 1 else ""),
        f"{target}{'' if np.mean(own) >= target else ', missed'}" if target else "",
        summary(by_indices),
        summary(by_node2vec),
        f"{ratio:.2f}x{'' if ratio >= 2 else ', missed'}",
        f"{proposals.finds.value:.0f}",
        str(found),
        duration(search_time),
    ]


def table():
    peers = "NetworkX and LightGBM", "node2vec"
    yield ["graph", "weighup's AUC", "target", *peers, "speed", "promised", "found", "search"]
    wu.LinkPredictor().fit(nx.karate_club_graph()).top()  # loads the kernels
    yield row("yeast, 10% hidden", proteins("yeast_ppi"), 0.1, 0.975, 5)
    yield row("human, half hidden", proteins("human_ppi"), 0.5, 0.92, 5)
    yield row("simulated, 10% hidden", simulated(), 0.1, None, 1)
