"""A country's public holidays, from the `holidays` package."""

from dataclasses import dataclass

import numpy as np

from weighup.errors import InputError


@dataclass(frozen=True, eq=False)
class Holidays:
    """Rising `dates`, and for each the number of its name, from 0."""

    dates: np.ndarray
    names: np.ndarray

    @classmethod
    def of(cls, country: str, days: np.ndarray) -> "Holidays":
        """Those of the years around these rising days. A region is written like DE-BY."""
        import holidays

        first, last = days[[0, -1]].astype("datetime64[Y]").astype(int) + 1970
        code, _, region = country.strip().upper().partition("-")
        years = range(max(first - 1, 1), min(last + 2, 10_000))
        try:
            found = holidays.country_holidays(code, subdiv=region or None, years=years)
        except NotImplementedError as error:
            raise InputError(
                f"No holidays are known for {country!r}. Give a country's ISO code, such as US, or "
                "a region's, such as DE-BY."
            ) from error
        dates = sorted(found)
        names = np.unique([found[day] for day in dates], return_inverse=True)[1]
        return cls(np.array(dates, "datetime64[D]"), names)

    def within(self, starts: np.ndarray, length: np.ndarray | int) -> np.ndarray:
        """The name of the first holiday in each stretch of days, from 1, or 0 if it has none."""
        places = np.searchsorted(self.dates, starts)
        following = np.append(self.dates, np.datetime64("9999-12-31"))[places]
        return np.where(following < starts + length, np.append(self.names, 0)[places] + 1, 0)
