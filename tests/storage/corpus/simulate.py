"""The simulated tables and media files on which the corpus's models are fitted and questioned."""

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
