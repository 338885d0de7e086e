"""A photograph's 8 × 8 patches kept as a few principal components, and its colours as a few means.

The photograph is by danielbuechele (CC BY 2.0), as scikit-learn ships it.
"""

from matplotlib import pyplot
from sklearn.datasets import load_sample_image

import weighup as wu

photo = load_sample_image("china.jpg")[:424] / 255
patches = photo.reshape(53, 8, 80, 8, 3).swapaxes(1, 2).reshape(-1, 192)
pictures = {"all 192 numbers a patch": photo}
for count in (1, 3, 10, 50):
    pca = wu.PCA(count).fit(patches)
    back = pca.inverse_transform(pca.transform(patches)).reshape(53, 80, 8, 8, 3).swapaxes(1, 2)
    pictures[f"{count}: {pca.explained_variance_ratio_.sum():.1%} of the variance"] = back.reshape(
        photo.shape
    )
palette = wu.KMeans(8, random_state=0).fit(photo.reshape(-1, 3))
pictures["8 colours"] = palette.cluster_centers_[palette.labels_].reshape(photo.shape)

figure, grid = pyplot.subplots(2, 3, figsize=(11, 5.5), layout="constrained")
for axes, (title, picture) in zip(grid.flat, pictures.items(), strict=True):
    axes.imshow(picture.clip(0, 1))
    axes.set(title=title, xticks=[], yticks=[])
figure.savefig("compression.png")
