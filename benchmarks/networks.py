"""Networks

On simulated tables unless named, with the same layers, batches, epochs and Adam as the peer, which
gets its better of one thread and all. The answer is the accuracy or the squared miss, within 5%.
A GAN has no single answer, so only its time is compared.
"""

from itertools import pairwise

import numpy as np
import torch
from sklearn import datasets, neural_network

import weighup as wu
from benchmarks import simulated
from benchmarks.race import HEADER, Race

DIGITS = datasets.load_digits().data


def layers(*sizes, leak=0.2):
    parts = [
        part
        for a, b in pairwise(sizes)
        for part in (torch.nn.Linear(a, b), torch.nn.LeakyReLU(leak))
    ]
    return torch.nn.Sequential(*parts[:-1])


def train(goals, rows, batch, epochs, rate, falling=True):
    """Each goal is a network and its loss on a batch's row numbers."""
    optimizers = [torch.optim.Adam(network.parameters(), rate, fused=True) for network, _ in goals]
    for epoch in range(epochs):
        for optimizer in optimizers if falling else ():
            optimizer.param_groups[0]["lr"] = rate * min(1, 2 * (1 - epoch / epochs))
        for some in torch.randperm(rows).split(batch):
            for optimizer, (_, loss) in zip(optimizers, goals, strict=True):
                optimizer.zero_grad()
                loss(some).backward()
                optimizer.step()


def by_torch(run):
    def with_threads(count):
        torch.set_num_threads(count)
        torch.manual_seed(0)
        return run()

    return {
        f"torch, {n} thread{'s' * (n > 1)}": [lambda n=n: with_threads(n)]
        for n in {1, torch.get_num_threads()}
    }


def classifier(task, X, y, hidden, epochs, target):
    def theirs():
        network, inputs, targets = (
            layers(X.shape[1], *hidden, y.max() + 1, leak=0),
            torch.tensor(X).float(),
            torch.tensor(y),
        )
        train(
            [
                (
                    network,
                    lambda i: torch.nn.functional.cross_entropy(network(inputs[i]), targets[i]),
                )
            ],
            len(X),
            200,
            epochs,
            1e-3,
            False,
        )
        return network(inputs[:5000]).argmax(1).numpy()

    def of(library):
        return lambda: (
            library.MLPClassifier(hidden, max_iter=epochs, tol=0, random_state=0)
            .fit(X, y)
            .predict(X[:5000])
        )

    peers = by_torch(theirs) | {"scikit-learn": [of(neural_network)]}
    return Race(
        f"MLP, {task}", of(wu), peers, lambda guess: -np.mean(guess == y[:5000]), target, 0.05
    ).row()


def generative(kind, epochs=40):
    unit = DIGITS.var(axis=0).mean() ** 0.5
    X = torch.tensor((DIGITS - DIGITS.mean(axis=0)) / unit).float()

    def autoencode(variational=kind is wu.VariationalAutoencoder):
        encoder, decoder = layers(64, 128, 8 * (1 + variational)), layers(8, 128, 64)

        def loss(i):
            mean, logs = encoder(X[i]).split(8, 1) if variational else (encoder(X[i]), None)
            codes = mean + (logs / 2).exp() * torch.randn_like(mean) if variational else mean
            divergence = (mean**2 + logs.exp() - logs - 1).sum() if variational else 0
            return ((decoder(codes) - X[i]).square().sum() + 0.05 * divergence) / (2 * len(i))

        train([(torch.nn.ModuleList([encoder, decoder]), loss)], len(X), 128, epochs, 3e-3)
        return (decoder(encoder(X)[:, :8]) - X).square().mean().item()

    def compete():
        maker, critic, soft = (
            layers(16, 64, 64, 64),
            layers(64, 64, 64, 1),
            torch.nn.functional.softplus,
        )

        def told(i):
            fakes = maker(torch.randn(len(i), 16)).detach()
            return (soft(critic(fakes)) + soft(-critic(X[i]))).mean()

        train(
            [
                (critic, told),
                (maker, lambda i: soft(-critic(maker(torch.randn(len(i), 16)))).mean()),
            ],
            len(X),
            128,
            epochs,
            1e-3,
        )
        return 1.0

    def ours():
        model = kind(max_iter=epochs, random_state=0).fit(DIGITS)
        return 1.0 if kind is wu.GAN else model.outlier_score(DIGITS).mean()

    peers = by_torch(compete if kind is wu.GAN else autoencode)
    return Race(
        f"{kind.__name__} on digits (real), {epochs} epochs",
        ours,
        peers,
        lambda miss: 1 + miss,
        2,
        0.01,
    ).row()


def table():
    yield HEADER
    X = simulated.columns(50_000, 100)
    yield classifier("64-64, 50,000 × 100, 10 epochs", X, simulated.classes(X), (64, 64), 10, 4)
    yield classifier(
        "100 on digits (real), 50 epochs", DIGITS / 16, datasets.load_digits().target, (100,), 50, 2
    )
    yield from map(generative, (wu.Autoencoder, wu.VariationalAutoencoder, wu.GAN))
