"""Two recovery protocols: which to adopt, and whether to go on testing. The counts are invented."""

import weighup as wu

trials = {"usual": (41, 70), "new": (9, 12)}
result = wu.compare_options(trials, value=2000, horizon=1000, trial_cost=150)
for option in result.options:
    print(
        f"{option.name}: {option.mean:.0%} recover, and it is best with a chance of "
        f"{option.chance_best:.0%}"
    )
print(
    f"Adopt {result.best}."
    if not result.more_trials
    else f"Try each on {result.more_trials} more patients."
)
