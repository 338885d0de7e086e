"""Handwritten digits by six classifiers, and new digits drawn by two networks.

The digits are Alpaydin and Kaynak's, as scikit-learn ships them.
"""

import numpy as np
from matplotlib import pyplot
from sklearn.datasets import load_digits

import weighup as wu

X, y = load_digits(return_X_y=True)
models = [
    wu.Perceptron(average=True),
    wu.LinearSVC(C=0.001),
    wu.LinearDiscriminantAnalysis(),
    wu.LogisticRegression("ridge", strength=1.0),
    wu.KNeighborsClassifier("auto"),
    wu.MLPClassifier(max_iter=60, random_state=0),
]
print(result := wu.cross_validate(models, X, y))

figure, (top, bottom) = pyplot.subplots(
    2, figsize=(7, 5), height_ratios=[2, 1], layout="constrained"
)
result.plot(top)
drawn = np.vstack(
    [
        X[:14],
        *(kind(random_state=0).fit(X).sample(14) for kind in (wu.VariationalAutoencoder, wu.GAN)),
    ]
)
bottom.imshow(drawn.reshape(3, 14, 8, 8).swapaxes(1, 2).reshape(24, -1), cmap="gray_r")
bottom.set(xticks=[], yticks=[4, 12, 20], yticklabels=["real", "VAE", "GAN"])
figure.savefig("digits.png")
