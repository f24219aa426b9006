"""From a CSV of molecules to a model, a picture of what it has learned, and a decoded vector."""

import argparse
import csv
from pathlib import Path

from rdkit import Chem
from rdkit.Chem.Crippen import MolLogP
from sklearn.linear_model import RidgeCV
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import train_test_split

from ctpr.sklearn import TensorVectorizer

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("csv", nargs="?", help="such as ESOL; by default, a small computed sample")
parser.add_argument("--smiles", default="smiles", help="the column of molecules")
parser.add_argument("--target", default="measured log solubility in mols per litre")
parser.add_argument("--explain", default="CC(C)Cc1ccc(cc1)C(C)C(=O)O", help="by default, ibuprofen")
parser.add_argument("-o", "--output", default="solubility.png")
arguments = parser.parse_args()

if arguments.csv:
    with Path(arguments.csv).open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    for column in arguments.smiles, arguments.target:
        if not rows or column not in rows[0]:
            parser.error(f"{arguments.csv} has no column {column!r}; see --smiles and --target")
    smiles = [row[arguments.smiles] for row in rows]
    targets = [float(row[arguments.target]) for row in rows]
else:  # no measurements: oily molecules dissolve badly, so minus the computed logP stands in
    ends = ["", "O", "N", "Cl", "C(=O)O", "c1ccccc1", "c1ccc(O)cc1", "C(C)C"]
    smiles = ["C" * length + end for length in range(1, 7) for end in ends]
    targets = [-MolLogP(Chem.MolFromSmiles(each)) for each in smiles]

train, test, train_targets, test_targets = train_test_split(smiles, targets, random_state=0)
vectorizer = TensorVectorizer("molecule", filler_dim=64, role_dim=64)
model = RidgeCV(alphas=[0.1, 1, 3, 10, 30]).fit(vectorizer.fit_transform(train), train_targets)
vectors = vectorizer.transform(test)
error = root_mean_squared_error(test_targets, model.predict(vectors))
print(f"RMSE on {len(test)} held-out molecules: {error:.2f}")

# The atoms' shares and the intercept add up to the prediction.
explanation = vectorizer.explain(arguments.explain, model.coef_)
explanation.save(arguments.output)
atoms, [prediction] = explanation.nodes, model.predict(vectorizer.transform([arguments.explain]))
print(f"{prediction:.2f} = {model.intercept_:.2f} + {sum(atoms.values()):.2f} from the atoms")
print(f"wrote {arguments.output}: blue atoms raise the prediction, and orange ones lower it")

# The vector that the model saw still holds the whole molecule.
[molecule] = vectorizer.inverse_transform(vectors[:1])
print(Chem.CanonSmiles(test[0]), "decodes to", molecule and Chem.MolToSmiles(molecule))
