"""How common is each class in a bag of unlabelled items? Eight quantifiers, on bags of shifted prevalence.

python examples/prevalence.py
python examples/prevalence.py --data spambase.data.gz
"""

import argparse
import csv
import gzip
import sys
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from abl_logic.quantify import ACC, CC, EMQ, PACC, PCC, UPP, DyS, KDEy, QuaNet, ae


def read_table(path, header):
    """Features and labels from comma-separated numbers with the label last."""
    features, labels = [], []
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig", newline="") as file:
        for line, row in enumerate(csv.reader(file), start=1):
            if (header and line == 1) or not "".join(row).strip():
                continue
            *numbers, label = (cell.strip() for cell in row)
            if not numbers or not label or (features and len(numbers) != len(features[0])):
                raise ValueError(
                    f"line {line} needs the same comma-separated columns as the rest, and a label"
                )
            try:
                features.append([float(number) for number in numbers])
            except ValueError as error:
                raise ValueError(f"line {line}: {error} (--header skips a first line of names)") from error
            labels.append(label)
    return np.array(features), np.array(labels)


def compare(X, y, bags, epochs):
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.3, stratify=y, random_state=0)
    classifier = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    quantifiers = [method(classifier) for method in (CC, PCC, ACC, PACC, EMQ, DyS, KDEy)]
    quantifiers.append(QuaNet(classifier, max_epoch=epochs))

    print(f"\nMean absolute error over {bags} bags of 100:")
    for quantifier in quantifiers:
        true, estimated = quantifier.fit(X_train, y_train).evaluate(X_test, y_test, UPP(repeats=bags))
        print(f"  {type(quantifier).__name__:7}{ae(true, estimated).mean():.4f}")

    quanet = quantifiers[-1]
    bag, true = next(UPP(bag_size=300).bags(X_test, y_test))
    print("\nOne bag of 300, with QuaNet's 95% intervals:")
    intervals = quanet.predict_interval(bag)
    for label, share, estimate, low, high in zip(quanet.classes_, true, *intervals, strict=True):
        print(f"  {label}: true {share:.3f}, estimated {estimate:.3f} ({low:.3f} to {high:.3f})")


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, help="a .csv or .csv.gz of numbers, with the label last")
    parser.add_argument("--header", action="store_true", help="the file's first line names its columns")
    parser.add_argument("--bags", type=int, default=200)
    parser.add_argument("--epochs", type=int, default=100, help="the most that QuaNet trains for")
    options = parser.parse_args(arguments)
    source = options.data or "the 8x8 UCI handwritten digits that ship with scikit-learn, as even or odd"
    try:
        if options.data:
            X, y = read_table(options.data, options.header)
        else:
            X, digits = load_digits(return_X_y=True)
            y = np.where(digits % 2, "odd", "even")
        print(f"Data: {source} ({len(y):,} items)")
        compare(X, y, options.bags, options.epochs)
    except (OSError, EOFError, ValueError, csv.Error) as error:
        sys.exit(f"{source}: {error}")


if __name__ == "__main__":
    main()
