"""Permanent names, and the modules that hold them.

The catalog drives `weighup`'s lazy exports, the loading of model files and the tests that every
estimator must pass. A model file records tags and never a module or a class's own name,
so code can move freely.
"""

from importlib import import_module
from typing import Any

#: What `weighup` exports.
PUBLIC = {
    "fit": "advisor.fit",
    "Advisor": "advisor.advisor",
    "report": "reporting.page",
    "Costs": "decisions.costs",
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
    "MultiResponse": "supervised.multi_response",
    "regularization_path": "supervised.regularization_path",
    "BetaBinomial": "supervised.beta_binomial",
    "compare_options": "assessment.experiments",
    "minimize": "optimize.minimize",
    "NearestNeighbors": "supervised.neighbors",
    "KNeighborsClassifier": "supervised.neighbors",
    "KNeighborsRegressor": "supervised.neighbors",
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

#: The classes that occur only inside a model file: each one's tag, and where it is. A tag is
#: permanent, so a class that is renamed or moved keeps it. A public class's tag is its name.
PARTS = {
    "Spelling": "data.table.Spelling",
    "Column": "features.columns.base.Column",
    "Demand": "decisions.demand.Demand",
    "Additive": "supervised.additive.Additive",
    "Forest": "supervised.forest.Forest",
    "Stack": "ensemble.stack.Stack",
    "Members": "ensemble.stack.Members",
    "FamilyHead": "outcomes.head.FamilyHead",
    "CountHead": "outcomes.head.CountHead",
    "NumberHead": "outcomes.head.NumberHead",
    "Scale": "outcomes.head.Scale",
    "Outcome": "outcomes.base.Outcome",
    "Roles": "dataset.roles.Roles",
    "Summary": "advisor.summary.Summary",
    "Sketch": "guards.seen_rows.Sketch",
    "Effect": "explain.effects.Effect",
    "SetAside": "guards.screening.SetAside",
    "Assessment": "assessment.assessment.Assessment",
    "Rule": "assessment.rules.Rule",
    "Interval": "assessment.intervals.Interval",
    "Accuracy": "assessment.accuracy.Accuracy",
    "CapacityCurve": "assessment.what_if.CapacityCurve",
    "Leeway": "assessment.what_if.Leeway",
    "Group": "assessment.groups.Group",
    "LinearPredictor": "inference.predictor.LinearPredictor",
    "Uncertainty": "inference.uncertainty.Uncertainty",
    "Design": "inference.design.Design",
    "Scaling": "inference.scaling.Scaling",
    "Calibration": "supervised.calibration.Calibration",
    "Scatter": "inference.covariance.Scatter",
    "Comparables": "ensemble.members.neighbors.Comparables",
    "Neighbourhood": "supervised.neighbor_averages.Neighbourhood",
    "Term": "features.splines.Term",
    "Mixture": "unsupervised.em.Mixture",
    "Tastes": "recommendation.factorization.Factorization",
    "Traits": "recommendation.gibbs.FactorPosterior",
    "Roster": "recommendation.id_map.IdMap",
    "Coordinates": "features.coordinates.Coordinates",
    "Vocabulary": "features.tokens.Vocabulary",
    "Solution": "sequential.bellman.Solution",
    "Learned": "sequential.q_learning.Learned",
    "Binning": "sequential.binning.Binning",
    "Structure": "sequential.structural.Structure",
    "System": "sequential.kalman.System",
    "Belief": "sequential.kalman.Belief",
    "Network": "neural.network.Network",
    "Optimizer": "neural.training.Optimizer",
    "NetworkMember": "ensemble.members.network.NetworkMember",
    "Content": "features.columns.embedded.Content",
    "Specialist": "ensemble.embedding_ridge.Specialist",
    "Specialists": "ensemble.embedding_ridge.Specialists",
    "Correction": "ensemble.correction.Correction",
    "Running": "inference.online.Running",
    "Gaussian": "inference.families.numbers.Gaussian",
    "Poisson": "inference.families.numbers.Poisson",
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
    "ab",
    "explore",
    "lookalike",
    "recommend",
    "plan",
    "forecast",
)


_PLACES = {name: f"{module}.{name}" for name, module in PUBLIC.items()} | PARTS
_TAGS = {f"weighup.{place}": tag for tag, place in _PLACES.items()}


def resolve(name: str) -> Any:
    """Import the object that a public name or a tag stands for. An unknown one is a `KeyError`."""
    module, _, own_name = _PLACES[name].rpartition(".")
    return getattr(import_module(f"weighup.{module}"), own_name)


def tag_of(kind: type) -> str | None:
    """The tag under which a class is stored, if it has one."""
    return _TAGS.get(f"{kind.__module__}.{kind.__qualname__}")
