"""Permanent names, and the modules that hold them.

The catalog drives `weighup`'s lazy exports, the choices of outcome, column kind and model, the
loading of model files, and the tests that each of those must pass. A model file records tags and
never a module or a class's own name, so code can move freely.
"""

from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any

#: What `weighup` exports.
PUBLIC = {
    "fit": "advisor.fit",
    "Advisor": "advisor.advisor",
    "report": "reporting.page",
    "serve": "service.server",
    "export": "exporting.export",
    "monitor": "tasks.monitoring.monitor",
    "Costs": "decisions.costs",
    "Join": "history.join",
    "decide": "decisions.decide",
    "predict_dist": "decisions.beliefs",
    "read_table": "data.read",
    "save": "storage.model_file",
    "load": "storage.model_file",
    "TableEncoder": "features.table_encoder",
    "LinearRegression": "supervised.linear",
    "LogisticRegression": "supervised.linear",
    "PoissonRegression": "supervised.linear",
    "OrdinalRegression": "supervised.linear",
    "CoxRegression": "supervised.cox",
    "MultiResponse": "supervised.multi_response",
    "regularization_path": "supervised.regularization_path",
    "BetaBinomial": "supervised.beta_binomial",
    "compare_options": "assessment.experiments",
    "ab": "tasks.ab_testing.ab",
    "minimize": "optimize.minimize",
    "NearestNeighbors": "supervised.neighbors",
    "KNeighborsClassifier": "supervised.neighbors",
    "KNeighborsRegressor": "supervised.neighbors",
    "BoostedClassifier": "supervised.trees.estimators",
    "BoostedRegressor": "supervised.trees.estimators",
    "Perceptron": "supervised.perceptron",
    "LinearSVC": "supervised.svm",
    "LinearDiscriminantAnalysis": "supervised.discriminant",
    "Calibrated": "supervised.calibrated",
    "cross_validate": "model_selection.cross_validation",
    "leave_one_out": "model_selection.cross_validation",
    "bias_variance": "model_selection.curves",
    "learning_curve": "model_selection.curves",
    "plot_boundary": "model_selection.boundary",
    "PCA": "unsupervised.pca",
    "KernelPCA": "unsupervised.kernel_pca",
    "KMeans": "unsupervised.kmeans",
    "GaussianMixture": "unsupervised.mixture",
    "KernelDensity": "unsupervised.density",
    "LocalOutlierFactor": "unsupervised.outliers",
    "communities": "unsupervised.communities",
    "Recommender": "recommendation.recommender",
    "LinkPredictor": "link_prediction.estimator",
    "Transducer": "transduction.transducer",
    "Levels": "distributions.levels",
    "explore": "tasks.explore",
    "lookalike": "tasks.lookalike",
    "MDP": "sequential.mdp",
    "q_learning": "sequential.q_learning",
    "thompson_sampling": "sequential.bandit",
    "DynamicLinearModel": "sequential.dynamic",
    "allocate": "sequential.allocation",
    "plan": "tasks.plan",
    "forecast": "tasks.forecasting.forecast",
    "Forecaster": "tasks.forecasting.forecast",
    "trade": "tasks.trading.trade",
    "MLPClassifier": "neural.mlp",
    "MLPRegressor": "neural.mlp",
    "Autoencoder": "neural.autoencoder",
    "VariationalAutoencoder": "neural.variational",
    "GAN": "neural.adversarial",
    "TextEncoder": "features.text_encoders",
    "SetEncoder": "features.text_encoders",
    "ImageEncoder": "features.media_encoders",
    "AudioEncoder": "features.media_encoders",
    "VideoEncoder": "features.media_encoders",
    "MoleculeEncoder": "features.media_encoders",
    "Query": "data.query",
    "DatabaseTable": "data.database_table",
    "Batches": "data.source",
    "Beta": "distributions.beta",
    "Successes": "distributions.beta",
    "Categorical": "distributions.categorical",
    "Normal": "distributions.normal",
    "StudentT": "distributions.student",
    "Counts": "distributions.counts",
    "Quantiles": "distributions.quantiles",
    "InputError": "errors",
    "WeighupWarning": "errors",
}

#: The classes of a model's card, by their tags. No answer depends on them, so they are read
#: tolerantly: a field that a file lacks takes its default, and one that is unknown is dropped.
CARD = {
    "Summary": "advisor.summary.Summary",
    "Effect": "explain.effects.Effect",
    "SetAside": "guards.screening.SetAside",
    "Assessment": "assessment.assessment.Assessment",
    "Rule": "assessment.rules.Rule",
    "Interval": "assessment.intervals.Interval",
    "Accuracy": "assessment.accuracy.Accuracy",
    "CapacityCurve": "assessment.what_if.CapacityCurve",
    "SurvivalCurves": "assessment.censoring.SurvivalCurves",
    "CurveGroup": "assessment.censoring.CurveGroup",
    "Leeway": "assessment.what_if.Leeway",
    "Group": "assessment.groups.Group",
    "Provenance": "advisor.provenance.Provenance",
    "Validation": "assessment.performance.Validation",
    "Performance": "assessment.performance.Performance",
    "DriftBaseline": "assessment.stability.Baseline",
    "ColumnBaseline": "assessment.stability.ColumnBaseline",
    "ScoreBaseline": "assessment.stability.ScoreBaseline",
    "Histogram": "assessment.stability.Histogram",
    "RankingFigures": "assessment.figures.RankingFigures",
    "BudgetFigures": "assessment.budget_figures.BudgetFigures",
    "ActionFigures": "assessment.action_figures.ActionFigures",
    "Overlap": "assessment.action_figures.Overlap",
    "Responders": "assessment.action_figures.Responders",
    "ShortRule": "assessment.action_figures.ShortRule",
}

#: The classes that occur only inside a model file: each one's tag, and where it is. A tag is
#: permanent, so a class that is renamed or moved keeps it. A public class's tag is its name.
PARTS = {
    "Spelling": "data.table.Spelling",
    "NumberColumn": "features.columns.number.NumberColumn",
    "DateColumn": "features.columns.date.DateColumn",
    "CategoryColumn": "features.columns.category.CategoryColumn",
    "TextColumn": "features.columns.text.TextColumn",
    "PretrainedTextColumn": "features.columns.text.PretrainedTextColumn",
    "PretrainedImageColumn": "features.columns.image.PretrainedImageColumn",
    "PretrainedVideoColumn": "features.columns.video.PretrainedVideoColumn",
    "PretrainedEncoder": "features.pretrained.encoder.Encoder",
    "SequenceColumn": "features.columns.sequence.SequenceColumn",
    "Motifs": "features.motifs.Motifs",
    "TagsColumn": "features.columns.tags.TagsColumn",
    "MoleculeColumn": "features.columns.molecule.MoleculeColumn",
    "ImageColumn": "features.columns.image.ImageColumn",
    "AudioColumn": "features.columns.audio.AudioColumn",
    "VideoColumn": "features.columns.video.VideoColumn",
    "Model": "advisor.model.Model",
    "Policy": "advisor.policy.Policy",
    "Demand": "decisions.demand.Demand",
    "Additive": "supervised.additive.Additive",
    "Forest": "supervised.forest.Forest",
    "BoostedPredictor": "supervised.trees.predictor.BoostedPredictor",
    "LevelMeans": "supervised.trees.categories.LevelMeans",
    "Stack": "ensemble.stack.Stack",
    "Noise": "ensemble.noise.Noise",
    "Members": "ensemble.stack.FoldModel",
    "Derived": "ensemble.derived_features.Derived",
    "FoldFeatures": "ensemble.fold_features.FoldFeatures",
    "AdditiveMember": "ensemble.members.additive.AdditiveMember",
    "TreesMember": "ensemble.members.trees.TreesMember",
    "FamilyHead": "outcomes.head.FamilyHead",
    "CountHead": "outcomes.count.CountHead",
    "NumberHead": "outcomes.number_head.NumberHead",
    "Scale": "outcomes.number_head.Scale",
    "ClassOutcome": "outcomes.classes.ClassOutcome",
    "OrderedOutcome": "outcomes.ordered.OrderedOutcome",
    "CountOutcome": "outcomes.count.CountOutcome",
    "NumberOutcome": "outcomes.number.NumberOutcome",
    "MeanOutcome": "outcomes.mean.MeanOutcome",
    "MeanHead": "outcomes.mean.MeanHead",
    "ActionModel": "advisor.action_model.ActionModel",
    "ActionStack": "causal.action_stack.ActionStack",
    "ActionInformation": "causal.action_stack.Information",
    "ActionFold": "causal.action_stack.ActionFold",
    "NamedAction": "causal.actions.NamedAction",
    "NumericAction": "causal.actions.NumericAction",
    "Propensities": "causal.assignment.Propensities",
    "Spread": "causal.assignment.Spread",
    "ActionEffects": "causal.differences.Effects",
    "Departure": "causal.differences.Departure",
    "TimeToEventOutcome": "outcomes.time_to_event.outcome.TimeToEventOutcome",
    "HazardHead": "outcomes.time_to_event.head.HazardHead",
    "Hazards": "inference.families.hazards.Hazards",
    "Baseline": "distributions.baseline.Baseline",
    "Roles": "dataset.roles.Roles",
    "Sketch": "guards.seen_rows.Sketch",
    "HistoryRecipe": "history.recipe.HistoryRecipe",
    "Aggregation": "history.recipe.Aggregation",
    "HistoryFeature": "history.recipe.Feature",
    "HistoryColumn": "history.column.HistoryColumn",
    "HistoryKey": "history.keys.Key",
    "HistoryQuantity": "history.quantities.Quantity",
    "Pace": "history.recipe.Pace",
    "JoinedTable": "history.recipe.JoinedTable",
    "LookedUp": "history.recipe.LookedUp",
    "Timescale": "history.times.Timescale",
    "Delay": "history.times.Delay",
    "Rivals": "ranking.rivals.Rivals",
    "OneWinner": "ranking.one_winner.OneWinner",
    "RivalComparison": "ranking.rivals.Comparison",
    **CARD,
    "LinearPredictor": "inference.predictor.LinearPredictor",
    "Uncertainty": "inference.uncertainty.Uncertainty",
    "Design": "inference.design.Design",
    "Scaling": "inference.scaling.Scaling",
    "Calibration": "supervised.calibration.Calibration",
    "Scatter": "inference.covariance.Scatter",
    "Comparables": "ensemble.members.neighbors.NeighborsMember",
    "Neighbourhood": "supervised.neighbor_averages.Neighbourhood",
    "Term": "features.splines.Term",
    "Mixture": "unsupervised.em.Mixture",
    "Tastes": "recommendation.factorization.Factorization",
    "PurchaseModel": "recommendation.purchase_model.PurchaseModel",
    "PurchaseSignals": "recommendation.signals.Signals",
    "PurchaseHistories": "recommendation.purchase_log.Histories",
    "PurchaseChances": "recommendation.blending.Chances",
    "Recall": "recommendation.purchase_model.Recall",
    "ItemLists": "recommendation.item_lists.ItemLists",
    "Traits": "recommendation.gibbs.FactorPosterior",
    "Roster": "recommendation.id_map.IdMap",
    "LinkModel": "link_prediction.model.LinkModel",
    "LinkNetwork": "link_prediction.network.Network",
    "LinkGraph": "link_prediction.graph.Graph",
    "NodeProfiles": "link_prediction.profiles.Profiles",
    "NodeNumbers": "link_prediction.node_columns.NodeNumbers",
    "NodeLevels": "link_prediction.node_columns.NodeLevels",
    "NodeTags": "link_prediction.node_columns.NodeTags",
    "LinkScorer": "link_prediction.scorer.Scorer",
    "OddsCurve": "link_prediction.calibration.OddsCurve",
    "LinkBacktest": "link_prediction.backtest.Backtest",
    "TransducerProposer": "transduction.proposer.Proposer",
    "TransducerChances": "transduction.chances.Chances",
    "TransducerMemory": "transduction.memory.Memory",
    "Graphones": "transduction.graphones.Graphones",
    "NGrams": "transduction.ngrams.NGrams",
    "WindowNetwork": "transduction.window_network.WindowNetwork",
    "SourceWindow": "transduction.window_network.Window",
    "TargetMarks": "transduction.marks.Marks",
    "Beam": "transduction.search.Beam",
    "Ragged": "transduction.ragged.Ragged",
    "Coordinates": "features.coordinates.Coordinates",
    "HashedVocabulary": "features.tokens.HashedVocabulary",
    "Vocabulary": "features.tokens.Vocabulary",
    "Solution": "sequential.bellman.Solution",
    "Learned": "sequential.q_learning.Learned",
    "Binning": "sequential.binning.Binning",
    "ForecastOptions": "tasks.forecasting.options.ForecastOptions",
    "Structure": "sequential.structural.Structure",
    "System": "sequential.kalman.System",
    "Belief": "sequential.kalman.Belief",
    "Network": "neural.network.Network",
    "Optimizer": "neural.training.Optimizer",
    "NetworkMember": "ensemble.members.network.NetworkMember",
    "Specialist": "ensemble.embedding_ridge.EmbeddingRidge",
    "Specialists": "ensemble.members.ridge_sum.RidgeSumMember",
    "Correction": "ensemble.correction.Correction",
    "Running": "inference.online.Running",
    "Gaussian": "inference.families.numbers.Gaussian",
    "Poisson": "inference.families.numbers.Poisson",
    "ProportionalHazards": "inference.families.cox.ProportionalHazards",
    "Ordinal": "inference.families.classes.Ordinal",
    "Binomial": "inference.families.classes.Binomial",
    "Multinomial": "inference.families.classes.Multinomial",
}

#: The commands, in the order of the help. Each is the function of its name in `cli/<name>.py`.
COMMANDS = (
    "demo",
    "fit",
    "decide",
    "predict",
    "evaluate",
    "update",
    "report",
    "serve",
    "monitor",
    "export",
    "ab",
    "explore",
    "lookalike",
    "recommend",
    "links",
    "plan",
    "forecast",
    "trade",
)


class Registry(Mapping[str, Any]):
    """Names for things that are imported when they are first asked for."""

    def __init__(self, places: dict[str, str]) -> None:
        #: Each name's place within the package, or else the thing itself.
        self._entries: dict[str, Any] = dict(places)

    def __getitem__(self, name: str) -> Any:
        entry = self._entries[name]
        if not isinstance(entry, str):
            return entry
        module, _, own_name = entry.rpartition(".")
        return getattr(import_module(f"weighup.{module}"), own_name)

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def add(self, name: str, thing: Any) -> None:
        """Register something that is defined outside weighup, for this process."""
        if name in self._entries:
            raise ValueError(f"{name!r} is already registered")
        self._entries[name] = thing

    def remove(self, name: str) -> None:
        del self._entries[name]

    def name_of(self, kind: type) -> str | None:
        """The name of a class, if it has one. Nothing is imported to find it."""
        place = f"{kind.__module__}.{kind.__qualname__}"
        own = place.removeprefix("weighup.") if place.startswith("weighup.") else kind
        return next((name for name, entry in self._entries.items() if entry == own), None)


#: The outcome types, by their names for `--outcome`.
OUTCOMES = Registry(
    {
        "class": PARTS["ClassOutcome"],
        "ordered": PARTS["OrderedOutcome"],
        "count": PARTS["CountOutcome"],
        "number": PARTS["NumberOutcome"],
        "time": PARTS["TimeToEventOutcome"],
    }
)

#: The kinds of column, by their names for `--as`, in the order in which they may detect one.
COLUMNS = Registry(
    {
        "image": PARTS["ImageColumn"],
        "audio": PARTS["AudioColumn"],
        "video": PARTS["VideoColumn"],
        "sequence": PARTS["SequenceColumn"],
        "molecule": PARTS["MoleculeColumn"],
        "tags": PARTS["TagsColumn"],
        "text": PARTS["TextColumn"],
        "category": PARTS["CategoryColumn"],
        "number": PARTS["NumberColumn"],
        "date": PARTS["DateColumn"],
    }
)

#: The recipes, by their names for `--model`.
MODELS = Registry(
    {
        "best": "ensemble.members.best.BEST",
        "additive": "ensemble.members.additive.ADDITIVE",
        "linear": "ensemble.members.additive.LINEAR",
        "neighbors": "ensemble.members.neighbors.NEIGHBORS",
        "trees": "ensemble.members.trees.TREES",
        "network": "ensemble.members.network.NETWORK",
    }
)

#: Every public name and every tag.
TAGS = Registry({name: f"{module}.{name}" for name, module in PUBLIC.items()} | PARTS)


def resolve(name: str) -> Any:
    """Import the object that a public name or a tag stands for. An unknown one is a `KeyError`."""
    return TAGS[name]


def tag_of(kind: type) -> str | None:
    """The tag under which a class is stored, if it has one."""
    return TAGS.name_of(kind)
