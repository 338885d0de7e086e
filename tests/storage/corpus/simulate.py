"""The simulated tables and media files on which the corpus's models are fitted and questioned."""

import re
from datetime import datetime, timedelta

import av
import numpy as np
import polars as pl
import soundfile
from PIL import Image

WORDS = ["late", "broken", "refund", "lovely", "quick", "fine", "Größe", "दोस्त", "好", "e-mail"]
TAGS = ["red", "blue", "on sale", "new", "Used", "gift"]
SMILES = [
    *("CCO", "CCCCO", "c1ccccc1", "c1ccccc1O", "CC(=O)O", "CC(=O)OC", "CCN(CC)CC", "C1CCCCC1"),
    *("C[C@H](N)C(=O)O", "C[C@@H](N)C(=O)O", "C/C=C/C", "C/C=C\\C"),
]
GRADES = ["low", "middle", "high"]


def write_media(folder):
    """Twelve pictures, sounds and videos, each a little further along than the last."""
    folder.mkdir()
    down, across = np.mgrid[:16, :16]
    for k in range(len(SMILES)):
        spot = np.exp(-((across - k - 2) ** 2 + (down - 8) ** 2) / 20)
        colours = np.stack([spot, spot.T, np.full_like(spot, k / 12)], axis=2)
        Image.fromarray((255 * colours).astype(np.uint8)).save(folder / f"{k}.png")

        seconds = np.arange(1600) / 8000
        hiss = np.random.default_rng(k).normal(0, 0.02, len(seconds))
        tone = 0.5 * np.sin(2 * np.pi * (300 + 150 * k) * seconds)
        soundfile.write(folder / f"{k}.wav", tone + hiss, 8000)

        with av.open(folder / f"{k}.mkv", "w") as video:
            stream = video.add_stream("ffv1", 8, width=16, height=16, pix_fmt="gray")
            for step in range(10):
                frame = np.roll(255 * spot, step * (k % 3 - 1), axis=0).astype(np.uint8)
                video.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "gray")))
            video.mux(stream.encode())


def cases(rows, seed):
    """A table with every kind of column, each of which bears on every kind of outcome."""
    random = np.random.default_rng(seed)
    size = random.lognormal(3, 0.6, rows).round(1)
    age = np.where(random.random(rows) < 0.15, np.nan, random.integers(20, 70, rows))
    months = random.choice([12, 24, 36, 60], rows)
    price = random.integers(500, 4000, rows)
    colour = random.choice(["red", "Green", "dark blue", ""], rows)
    shop = random.integers(0, 100, rows)
    plan = random.choice(["10", "20", "unlimited"], rows)
    member = random.random(rows) < 0.4
    seconds = random.integers(0, 600 * 86_400, (2, rows)).tolist()
    opened, paid = ([datetime(2022, 1, 3) + timedelta(seconds=s) for s in own] for own in seconds)
    words = random.choice(WORDS, (rows, 6))
    tags = [random.choice(TAGS, random.integers(1, 4), replace=False) for _ in range(rows)]
    item = random.integers(0, len(SMILES), (4, rows))

    parts = [
        np.log(size),
        np.nan_to_num(age, nan=80),
        months,
        price,
        colour == "red",
        np.sin(shop),
        plan == "10",
        member,
        [moment.weekday() for moment in opened],
        [moment.timetuple().tm_yday for moment in opened],
        [moment.hour for moment in paid],
        np.isin(words, WORDS[:3]).sum(axis=1),
        ["on sale" in own for own in tags],
        *item,
    ]
    parts = np.array(parts, dtype=float)
    score = ((parts.T - parts.mean(axis=1)) / parts.std(axis=1)).sum(axis=1) / 3
    noisy = score + random.normal(0, 0.5, rows)
    years = random.uniform(0.5, 2, rows).round(2)
    return pl.DataFrame(
        {
            "case_id": [f"{seed}-{k:04d}" for k in range(rows)],
            "size": size,
            "age": pl.Series(age, nan_to_null=True),
            "term": [f"{each} months" for each in months],
            "price": [f"${each:,}" for each in price],
            "colour": colour,
            "shop": [f"shop {each}" for each in shop],
            "plan": plan,
            "member": member,
            "opened": [moment.strftime("%d/%m/%Y %H:%M") for moment in opened],
            "paid": [moment.isoformat() + "-05:00" for moment in paid],
            "remark": [" ".join(own).capitalize() + "!" for own in words],
            "labels": ["|".join(own) for own in tags],
            "smiles": np.array(SMILES)[item[0]],
            "photo": [f"media/{k}.png" for k in item[1]],
            "sound": [f"media/{k}.wav" for k in item[2]],
            "clip": [f"media/{k}.mkv" for k in item[3]],
            "team": random.choice(["a", "b"], rows),
            "years": years,
            "binary": np.where(noisy > 0.5, "bad", "good"),
            "classes": np.array(["cat", "dog", "eel"])[np.digitize(noisy, [-0.6, 0.6])],
            "ordered": np.array(GRADES)[np.digitize(noisy, [-0.6, 0.6])],
            "count": random.poisson(years * np.exp(1 + score / 2)),
            "number": np.exp(3 + noisy / 2).round(2),
            "claim": (100 * noisy).clip(0).round(2),
            "balance": (10 * noisy).round(2),
        }
    )


def odd_cases(table):
    """Some of the rows, each with one cell that is blank, unseen, far out or spelled otherwise."""
    cells = [
        *(("size", cell) for cell in ("", "n/a", "large", "9000", "-999")),
        *(("age", cell) for cell in ("", "150")),
        *(("colour", cell) for cell in ("RED ", "green.", "violet")),
        *(("plan", cell) for cell in ("10.0", "10,000", "")),
        ("shop", "a new shop"),
        ("member", "yes"),
        ("price", "1200"),
        ("opened", "25/12/2031 23:59"),
        ("opened", ""),
        ("paid", "2023-03-05T22:30:00"),
        ("paid", "2023-03-05T22:30:00+09:00"),
        ("remark", ""),
        ("remark", "LATE, ｂｒｏｋｅｎ and never seen"),
        ("labels", "Gift; jazz"),
        ("smiles", ""),
        ("photo", "media/none.png"),
    ]
    rows = table.cast(pl.String).head(len(cells)).to_dicts()
    return pl.DataFrame(
        [row | {name: cell} for row, (name, cell) in zip(rows, cells, strict=True)]
    ).with_columns(pl.all().replace("", None))


def _logistic(random, scores):
    return random.logistic(size=len(scores)) < scores


def mailing(rows, seed):
    """A named action, which the loyal get more often and the young respond to."""
    random = np.random.default_rng(seed)
    age, visits = random.integers(20, 70, rows), random.poisson(4, rows)
    is_mailed = _logistic(random, (visits - 4) / 4)
    offer = np.where(is_mailed, random.choice(["email", "voucher"], rows), "nothing")
    effect = (offer == "email") * (50 - age) / 3 + (offer == "voucher") * (visits - 3)
    spend = 40 + 2 * visits + effect + random.normal(0, 3, rows)
    return pl.DataFrame(
        {
            "age": age,
            "visits": visits,
            "region": random.choice(["north", "south", "west"], rows),
            "offer": offer,
            "spend": spend.round(2),
            "bought": np.where(spend > 50, "yes", "no"),
        }
    )


def prices(rows, seed):
    """A numeric action, which matters more in the town."""
    random = np.random.default_rng(seed)
    in_town, footfall = random.random(rows) < 0.5, random.normal(size=rows).round(2)
    price = (random.uniform(1.5, 3.5, rows) + 0.1 * footfall).round(2)
    return pl.DataFrame(
        {
            "place": np.where(in_town, "town", "country"),
            "footfall": footfall,
            "price": price,
            "units": random.poisson(np.exp(4 + 0.3 * footfall - (0.5 + 0.4 * in_town) * price)),
        }
    )


def loans(rows, seed):
    """Two ways of ending, and loans that are still running."""
    random = np.random.default_rng(seed)
    score, watched = random.normal(size=rows).round(2), random.integers(1, 31, rows)
    default = np.ceil(random.exponential(60 * np.exp(-score)))
    paid = np.ceil(random.exponential(40, rows))
    months = np.minimum.reduce([default, paid, watched])
    endings = [default == months, paid == months]
    return pl.DataFrame(
        {
            "score": score,
            "amount": random.lognormal(8, 0.4, rows).round(),
            "months": months,
            "status": np.select(endings, ["Default", "Paid"], "Current"),
        }
    )


def searches(rows, seed):
    """Six rooms compete in each search, and one sells if it is cheap for its search."""
    random = np.random.default_rng(seed)
    search, markup = np.arange(rows) // 6, random.normal(size=rows)
    return pl.DataFrame(
        {
            "search": search + 10_000 * seed,
            "price": (random.uniform(100, 900, rows)[search] + 10 * markup).round(2),
            "fee": random.integers(5, 20, rows),
            "booked": np.where(_logistic(random, -1 - 2 * markup), "yes", "no"),
        }
    )


def applications(rows, seed):
    """Dated cases, whose risk rises as two columns' ratio leaves 1, so trees need the ratio."""
    random = np.random.default_rng(seed)
    debt, income = random.lognormal(8, 1, (2, rows)).round()
    hours = np.sort(random.integers(0, 4 * rows, rows)) + 24 * 400 * seed
    return pl.DataFrame(
        {
            "applied": np.datetime64("2022-01-03", "ms") + hours * 3_600_000,
            "debt": debt,
            "income": income,
            "age": random.integers(15, 70, rows),
            "secured": random.choice(["yes", "no"], rows),
            "risk": np.where(_logistic(random, 4 * abs(np.log(debt / income)) - 5), "bad", "good"),
        }
    )


def readings(rows, seed):
    """Two measurements, which each tell something of two classes and of 120 kinds."""
    random = np.random.default_rng(seed)
    kind = random.permutation(np.arange(max(rows, 120)) % 120)[:rows]
    width, height = np.array([kind // 10, kind % 10]) + random.normal(0, 0.4, (2, rows))
    return pl.DataFrame(
        {
            "width": width.round(3),
            "height": height.round(3),
            "kind": [f"kind {each}" for each in kind],
            "risk": np.where(_logistic(random, (width - height) / 3), "bad", "good"),
        }
    )


def requests(rows, seed):
    """Texts on 25 topics, which name theirs up to five times. A tenth are filed under the next."""
    random = np.random.default_rng(seed)
    topic = random.integers(25, size=rows)
    is_named = random.random((rows, 5)) < random.random((rows, 1))
    named = np.where(is_named, topic[:, None], random.integers(25, size=(rows, 5)))
    texts = [" ".join(f"about{chr(97 + each) * 2}" for each in own) for own in named]
    filed = (topic + (random.random(rows) < 0.1)) % 25
    return pl.DataFrame({"request": texts, "topic": [f"topic {each}" for each in filed]})


def strands(rows, seed):
    """DNA that binds if it has a motif, with remarks of which many words are rare."""
    random = np.random.default_rng(seed)
    binds = random.random(rows) < 0.5
    halves = random.choice(list("ACGT"), (rows, 2, 15))
    middles = np.where(binds, "TATAAGC", "CGTCAGA")
    dna = [middle.join(map("".join, own)) for middle, own in zip(middles, halves, strict=True)]
    syllables = random.choice(["ka", "lo", "mi", "su", "te", "ny"], (rows, 3))
    notes = [
        f"the {'strong' if is_bound else 'faint'} band of {''.join(own)} was seen"
        for is_bound, own in zip(binds ^ (random.random(rows) < 0.2), syllables, strict=True)
    ]
    is_bad = binds ^ (random.random(rows) < 0.15)
    return pl.DataFrame({"dna": dna, "note": notes, "risk": np.where(is_bad, "bad", "good")})


def exhibits(rows, seed):
    """Words, a picture and a video, for the pretrained encoders. Few differ, as those are slow."""
    table = cases(300, seed).head(rows).select("remark", "photo", "clip", "binary")
    return table.with_columns(pl.col("clip").str.replace(r"[2-9]|1\d", "1"))


def payments(rows):
    """A log, a table of its cards, and their dated complaints. Each of them bears on fraud."""
    random = np.random.default_rng(0)
    start, span = np.datetime64("2024-01-01", "ms"), 90 * 86_400
    seconds = np.sort(random.integers(0, span, rows))
    card, tier = random.integers(0, 40, rows), random.choice(["gold", "plain"], 40)
    complainer, complained = random.integers(0, 40, 120), np.sort(random.integers(0, span, 120))
    since = seconds[:, None] - complained
    is_recent = ((card[:, None] == complainer) & (since > 0) & (since < 7 * 86_400)).any(axis=1)
    is_fraud = _logistic(random, 2.5 * is_recent + (tier[card] == "gold") - 3.5)
    usual = random.lognormal(3, 1, 40)[card] * random.lognormal(0, 0.4, rows)
    log = {
        "at": start + 1000 * seconds,
        "card": [f"c{each}" for each in card],
        "amount": (usual * np.where(is_fraud, 2, 1)).round(2),
        "fraud": np.where(is_fraud, "yes", "no"),
    }
    cards = {"card": [f"c{each}" for each in range(40)], "tier": tier}
    complaints = {
        "card": [f"c{each}" for each in complainer],
        "filed": start + 1000 * complained,
        "claimed": random.integers(5, 200, 120),
    }
    return pl.DataFrame(log), pl.DataFrame(cards), pl.DataFrame(complaints)


def sales():
    """Twelve weeks of two stores, with busy weekends."""
    days = np.tile(np.arange("2024-01-01", "2024-03-25", dtype="datetime64[D]"), 2)
    rate = np.repeat([400, 900], len(days) // 2) * np.where(np.is_busday(days), 1, 1.5)
    store = np.repeat(["north", "south"], len(days) // 2)
    sold = np.random.default_rng(0).poisson(rate)
    return pl.DataFrame({"store": store, "day": days, "sold": sold})


def network():
    """The ties of six groups of fifteen nodes, and the nodes' own columns."""
    random = np.random.default_rng(0)
    first, second = np.triu_indices(90, 1)
    is_tied = random.random(len(first)) < np.where(first // 15 == second // 15, 0.4, 0.01)
    names, group = np.array([f"n{number}" for number in range(90)]), np.arange(90) // 15
    nodes = {
        "node": names,
        "weight": (group + random.normal(0, 0.5, 90)).round(2),
        "colour": np.array(["red", "green", "blue"])[group % 3],
        "labels": [f"{TAGS[each]}|{random.choice(TAGS)}|{random.choice(TAGS)}" for each in group],
    }
    ties = pl.DataFrame({"from": names[first], "to": names[second]}).filter(is_tied)
    return ties, pl.DataFrame(nodes)


def purchases():
    """Sixty users, who mostly buy the ten items of their own taste."""
    random = np.random.default_rng(0)
    user = random.integers(0, 60, 900)
    item = np.where(random.random(900) < 0.8, user % 4 * 10, 0) + random.integers(0, 12, 900)
    day = np.datetime64("2024-01-01") + np.sort(random.integers(0, 200, 900))
    return pl.DataFrame({"user": user, "item": item, "units": 1 + user % 3, "day": day})


def spellings():
    """Invented words, and their sounds: a c is soft before e and i, and an x is two sounds."""
    random = np.random.default_rng(0)
    syllables = [consonant + vowel for consonant in "ctxml" for vowel in "aeio"]
    words = sorted({"".join(random.choice(syllables, 3)) for _ in range(300)})
    sounds = [re.sub("c(?=[ei])", "s", word).replace("c", "k").replace("x", "ks") for word in words]
    # Stress is marked once in a word, and not always in the same place.
    places = np.where(random.random(len(words)) < 0.8, 0, -1)
    tokens = [list(sound) for sound in sounds]
    for own, place in zip(tokens, places, strict=True):
        vowels = [k for k, sound in enumerate(own) if sound in "aeio"]
        for k in vowels:
            own[k] += "1" if k == vowels[place] else "0"
    return words, tokens
