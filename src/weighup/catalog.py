"""Permanent names, and the modules that hold them.

The catalog drives `weighup`'s lazy exports, the loading of model files and the tests that every
estimator must pass. A model file records a name and never a module, so code can move freely.
"""

from importlib import import_module
from typing import Any

#: What `weighup` exports.
PUBLIC = {
    "fit": "workflow.fit",
    "Advisor": "workflow.advisor",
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
    "MultiResponse": "supervised.responses",
    "regularization_path": "supervised.paths",
    "BetaBinomial": "supervised.proportions",
    "compare_options": "evaluation.experiments",
    "minimize": "optimize.minimize",
    "NearestNeighbors": "supervised.neighbors",
    "KNeighborsClassifier": "supervised.neighbors",
    "KNeighborsRegressor": "supervised.neighbors",
    "Perceptron": "supervised.perceptron",
    "LinearSVC": "supervised.svm",
    "LinearDiscriminantAnalysis": "supervised.discriminant",
    "Calibrated": "supervised.calibrated",
    "cross_validate": "evaluation.comparing",
    "leave_one_out": "evaluation.comparing",
    "bias_variance": "evaluation.curves",
    "learning_curve": "evaluation.curves",
    "plot_boundary": "evaluation.boundary",
    "PCA": "unsupervised.pca",
    "KernelPCA": "unsupervised.kernel_pca",
    "KMeans": "unsupervised.kmeans",
    "GaussianMixture": "unsupervised.mixture",
    "KernelDensity": "unsupervised.density",
    "LocalOutlierFactor": "unsupervised.outliers",
    "communities": "unsupervised.communities",
    "Recommender": "recommendation.recommender",
    "Levels": "distributions.levels",
    "explore": "workflow.explore",
    "lookalike": "workflow.lookalike",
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

#: Classes that occur only inside a model file's objects.
PARTS = {
    "Spelling": "data.table",
    "Column": "features.columns",
    "Additive": "supervised.additive",
    "Forest": "supervised.forest",
    "Stack": "workflow.stack",
    "Members": "workflow.stack",
    "FamilyHead": "workflow.heads",
    "CountHead": "workflow.heads",
    "NumberHead": "workflow.heads",
    "Scale": "workflow.heads",
    "Outcome": "workflow.outcome",
    "Roles": "workflow.roles",
    "Summary": "workflow.summary",
    "Effect": "workflow.effects",
    "SetAside": "workflow.screening",
    "Assessment": "evaluation.assessment",
    "Rule": "evaluation.rules",
    "Interval": "evaluation.intervals",
    "Accuracy": "evaluation.accuracy",
    "CapacityCurve": "evaluation.what_if",
    "Leeway": "evaluation.what_if",
    "Group": "evaluation.groups",
    "LinearPredictor": "inference.predictor",
    "Uncertainty": "inference.uncertainty",
    "Design": "inference.design",
    "Scaling": "inference.scaling",
    "Calibration": "supervised.calibration",
    "Scatter": "inference.covariance",
    "Comparables": "workflow.comparables",
    "Neighbourhood": "supervised.neighbourhood",
    "Term": "features.splines",
    "Mixture": "unsupervised.em",
    "Tastes": "recommendation.tastes",
    "Traits": "recommendation.gibbs",
    "Roster": "recommendation.roster",
    "Coordinates": "features.coordinates",
    "Vocabulary": "features.tokens",
    "Gaussian": "inference.families.numbers",
    "Poisson": "inference.families.numbers",
    "Ordinal": "inference.families.classes",
    "Binomial": "inference.families.classes",
    "Multinomial": "inference.families.classes",
}

#: The commands, in the order of the help. Each is the function of its name in `cli/<name>.py`.
COMMANDS = (
    "demo",
    "fit",
    "decide",
    "predict",
    "evaluate",
    "report",
    "ab",
    "explore",
    "lookalike",
    "recommend",
)


def resolve(name: str) -> Any:
    """Import the object that a catalog name stands for. An unknown name is a `KeyError`."""
    module = PUBLIC.get(name) or PARTS[name]
    return getattr(import_module(f"weighup.{module}"), name)
