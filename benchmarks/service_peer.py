"""FastAPI around a scikit-learn pipeline, as it is usually written. `PIPELINE` names its pickle."""

import os
import pickle
from pathlib import Path

import pandas as pd
from fastapi import FastAPI
from pydantic import create_model

pipeline, fields = pickle.loads(Path(os.environ["PIPELINE"]).read_bytes())
Case = create_model("Case", **{name: (kind, ...) for name, kind in fields.items()})
app = FastAPI()


@app.get("/health")
async def health():
    return {"status": "ok"}


# Without `async` it would run on a thread pool, which is slower.
@app.post("/decide")
async def decide(case: Case):
    bad = float(pipeline.predict_proba(pd.DataFrame([case.model_dump()]))[0, 0])
    return {"action": "decline" if bad > 1 / 6 else "approve", "p_bad": bad}
