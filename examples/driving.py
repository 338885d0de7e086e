"""Learning to drive on a small simulated road, by Q-learning. Needs the `gymnasium` extra.

There are two lanes and three speeds. Other drivers react: they brake when cut in on, and a driver
who is tailgated may pull over. The rival keeps its lane and a safe distance.
"""

import gymnasium
import numpy as np
from matplotlib import pyplot

import weighup as wu

KEEP, FASTER, SLOWER, CHANGE = range(4)
SIGHT, LOOP = 5, 40


class Road(gymnasium.Env):
    """A driver sees its lane and speed, the gap ahead in each lane, and the gap behind in the
    other."""

    action_space = gymnasium.spaces.Discrete(4)
    observation_space = gymnasium.spaces.MultiDiscrete([2, 3, SIGHT + 1, SIGHT + 1, 3])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.lane, self.speed, self.steps = 0, 1, 0
        places = self.np_random.choice(range(4, LOOP - 2), 6, replace=False).tolist()
        self.cars = [
            [place, k % 2] for k, place in enumerate(places)
        ]  # how far ahead, and the lane
        return self.view(), {}

    def gap(self, lane, way=1):
        return min((way * place % LOOP for place, own in self.cars if own == lane), default=LOOP)

    def view(self):
        ahead = (min(self.gap(lane), SIGHT) for lane in (self.lane, 1 - self.lane))
        return np.array([self.lane, self.speed - 1, *ahead, min(self.gap(1 - self.lane, -1), 2)])

    def step(self, action):
        self.speed = min(max(self.speed + (action == FASTER) - (action == SLOWER), 1), 3)
        self.lane, self.steps = self.lane ^ (action == CHANGE), self.steps + 1
        crashed = False
        for car, luck in zip(self.cars, self.np_random.random(len(self.cars)), strict=True):
            place, lane = car
            cut_in = action == CHANGE and lane == self.lane and place >= LOOP - 2
            pace = 0 if cut_in else 1 + lane * (luck < 0.5)
            crashed |= lane == self.lane and place + min(pace - self.speed, 0) <= 0
            car[0] = (place + pace - self.speed) % LOOP
            if lane == self.lane and 0 < car[0] <= 2 and luck > 0.85:
                car[1] = 1 - lane
        reward = -50 if crashed else self.speed - 0.3 * (action == CHANGE)
        return self.view(), reward, crashed, self.steps == 60, {}


def careful(view):
    """Go as fast as leaves room to slow down."""
    speed, wanted = view[1] + 1, 3 if view[2] == SIGHT else 2 if view[2] >= 3 else 1
    return FASTER if speed < wanted else SLOWER if speed > wanted else KEEP


def drive(policy, seed):
    road = Road()
    view, total, over = road.reset(seed=seed)[0], 0, False
    while not over:
        view, reward, *ends, _ = road.step(policy(view))
        total, over = total + reward, any(ends)
    return total


learned = wu.q_learning(Road(), 120_000, discount=0.95, random_state=0)
scores = [[drive(policy, seed) for seed in range(300)] for policy in (learned.act, careful)]
ours, rule = -np.mean(scores, axis=1)
print(f"Reward a trip: {-ours:.0f} as learned, against {-rule:.0f} for keeping lane and distance.")

figure, (left, right) = pyplot.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
learned.plot(left)
right.hist(scores, 20, label=["learned", "careful rule"])
right.set(xlabel="reward on a new trip", ylabel="trips")
right.legend()
figure.savefig("driving.png")
