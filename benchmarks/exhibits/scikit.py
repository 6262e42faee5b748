"""Models of scikit-learn, fitted on the data sets that come with it and converted by skl2onnx."""

from pathlib import Path

import numpy as np

from .calls import write

NAMES = ["random-forest", "gradient-boosting", "scaled-logistic-regression", "svr", "mlp"]


def make(name: str, folder: Path) -> None:
    from skl2onnx import to_onnx
    from sklearn import datasets, ensemble, linear_model, neural_network, pipeline, preprocessing, svm

    scaled_regression = pipeline.make_pipeline(preprocessing.StandardScaler(), linear_model.LogisticRegression())
    model, load = {
        "random-forest": (ensemble.RandomForestClassifier(random_state=0), datasets.load_wine),
        "gradient-boosting": (ensemble.GradientBoostingRegressor(random_state=0), datasets.load_diabetes),
        "scaled-logistic-regression": (scaled_regression, datasets.load_breast_cancer),
        "svr": (svm.SVR(), datasets.load_diabetes),
        "mlp": (neural_network.MLPClassifier(random_state=0), datasets.load_digits),
    }[name]
    rows, targets = load(return_X_y=True)
    rows = rows.astype(np.float32)
    model.fit(rows[::2], targets[::2])
    unseen = rows[1::2]
    if hasattr(model, "predict_proba"):
        options = {"zipmap": False}
        outputs = {"label": model.predict(unseen), "probabilities": model.predict_proba(unseen).astype(np.float32)}
    else:
        options, outputs = None, {"variable": model.predict(unseen).astype(np.float32)[:, None]}
    (folder / "model.onnx").write_bytes(to_onnx(model, rows[:1], options=options).SerializeToString())
    write(folder, 0, {"X": unseen}, outputs)
