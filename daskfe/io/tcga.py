"""What TCGA barcodes and GDC sample sheets say about a sample."""

import re

import pandas as pd

from daskfe.io.labels import loose, text

BARCODE = re.compile(
    r"TCGA[-._](\w{2})[-._]([A-Z0-9]{4})(?:[-._](\d{2})([A-Z])?)?(?![A-Z0-9])", re.IGNORECASE
)
# GDC's table of sample type codes.
SAMPLE_TYPES = {
    "01": "Primary Tumor",
    "02": "Recurrent Tumor",
    "03": "Primary Blood Derived Cancer - Peripheral Blood",
    "04": "Recurrent Blood Derived Cancer - Bone Marrow",
    "05": "Additional - New Primary",
    "06": "Metastatic",
    "07": "Additional Metastatic",
    "08": "Human Tumor Original Cells",
    "09": "Primary Blood Derived Cancer - Bone Marrow",
    "10": "Blood Derived Normal",
    "11": "Solid Tissue Normal",
    "12": "Buccal Cell Normal",
    "13": "EBV Immortalized Normal",
    "14": "Bone Marrow Normal",
    "20": "Control Analyte",
    "40": "Recurrent Blood Derived Cancer - Peripheral Blood",
    "50": "Cell Lines",
    "60": "Primary Xenograft Tissue",
    "61": "Cell Line Derived Xenograft Tissue",
}
# The newer sheets spread the sample type over Tissue Type, Tumor Descriptor and Specimen Type.
DESCRIBED_TYPES = {
    ("Tumor", "Primary"): "01",
    ("Tumor", "Recurrence"): "02",
    ("Tumor", "New Primary"): "05",
    ("Tumor", "Metastatic"): "06",
    ("Normal", "Solid Tissue"): "11",
}


def _parts(label: str) -> tuple[str, str, str]:
    """The patient, the sample type's code and the vial, each "" if the label lacks it."""
    found = BARCODE.match(label.upper())
    return (f"TCGA-{found[1]}-{found[2]}", found[3] or "", found[4] or "") if found else ("", "", "")


def vial(label: str) -> str:
    """A barcode as far as GDC's Sample ID goes."""
    patient, code, letter = _parts(label)
    return f"{patient}-{code}{letter}" if code else ""


def annotate(samples: pd.DataFrame) -> pd.DataFrame:
    """Add `patient`, `sample_type` and `tcga_sample` where barcodes give them and no sheet did."""
    worded = [name for name in samples if samples[name].dtype.kind == "O"]
    coded = [
        [_parts(label) for label in text(samples[name])] for name in worded if _has_barcodes(samples[name])
    ]
    if not coded:
        return samples
    parts = max(coded, key=lambda column: sum(bool(patient) + bool(code) for patient, code, _ in column))
    derived = {
        "patient": [patient for patient, _, _ in parts],
        "sample_type": [SAMPLE_TYPES.get(code, code) for _, code, _ in parts],
        "tcga_sample": [code and f"{patient}-{code}" for patient, code, _ in parts],
    }
    taken = {str(name).casefold() for name in samples}
    return samples.assign(
        **{name: text(cells) for name, cells in derived.items() if name not in taken and any(cells)}
    )


def _has_barcodes(column: pd.Series[str]) -> bool:
    return "\nTCGA" in "\n" + "\n".join(text(column.to_numpy()).tolist()).upper()


def from_gdc_sheet(samples: pd.DataFrame) -> pd.DataFrame:
    """Name the samples by Sample ID, and give both layouts of the sheet the same coordinates."""
    # A file made from several aliquots lists the same value once for each.
    gdc = {
        loose(name): [", ".join(dict.fromkeys(c.split(", "))) for c in text(samples[name])]
        for name in samples
    }
    derived = {"sample": gdc.get("sampleid"), "patient": gdc["caseid"], "sample_type": gdc.get("sampletype")}
    if derived["sample_type"] is None and {
        "sampleid",
        "tissuetype",
        "tumordescriptor",
        "specimentype",
    } <= set(gdc):
        rows = zip(
            gdc["sampleid"], gdc["tissuetype"], gdc["tumordescriptor"], gdc["specimentype"], strict=True
        )
        derived["sample_type"] = [
            SAMPLE_TYPES.get(
                _parts(name)[1] or DESCRIBED_TYPES.get((tissue, kind if tissue == "Tumor" else specimen), ""),
                tissue,
            )
            for name, tissue, kind, specimen in rows
        ]
    return samples.assign(**{name: text(cells) for name, cells in derived.items() if cells and all(cells)})
