"""What particular programs write, with their own headings and made-up numbers."""
# ruff: noqa: E501

import gzip
from pathlib import PureWindowsPath

import numpy as np
import pandas as pd
import pytest

from daskfe.errors import InputError
from daskfe.io import read
from daskfe.io.arrays.folders import path_labels
from daskfe.io.gene_sets import read_gene_sets

pytestmark = pytest.mark.filterwarnings("error")


def table(header, row):
    """Three rows, in which F stands for the feature, and A and B for the values of the samples a and b."""
    rows = [
        [{"F": f"f{i}", "A": f"{i + 1}", "B": f"{i + 4}"}.get(c, c) for c in row.split(",")] for i in range(3)
    ]
    return "".join("\t".join(cells) + "\n" for cells in [header.split(","), *rows] if any(cells))


ONE_SAMPLE = {
    "{}.gene.abundance.txt": ("Gene ID,Gene Name,Reference,Strand,Start,End,Coverage,FPKM,TPM", "F,N,1,+,1,9,2.5,3.5,A"),
    "{}/t_data.ctab": (
        "t_id,chr,strand,start,end,t_name,num_exons,length,gene_id,gene_name,cov,FPKM",
        "B,2,+,1,90,F,1,90,XG,N,4.5,A",
    ),
    "{}/genes.fpkm_tracking": (
        "tracking_id,class_code,gene_id,gene_short_name,locus,length,coverage,FPKM,FPKM_conf_lo,FPKM_conf_hi,FPKM_status",
        "F,-,G,N,chr2:0-9,-,-,A,0.1,9.9,OK",
    ),
    "{}.isoforms.results": (
        "transcript_id,gene_id,length,effective_length,expected_count,TPM,FPKM,IsoPct",
        "F,G,90,80.5,A,7.5,8.5,100",
    ),
    "{}.genes.results": ("gene_id,transcript_id(s),length,effective_length,expected_count,TPM,FPKM", "F,T,9,8,A,7,6"),
    "{}.htseq.counts": ("", "F,N,protein_coding,A"),
    "{}.tsv": ("gene,length,FPKM,count,TPM", "F,90,7.5,A,8.5"),
}  # fmt: skip


@pytest.mark.parametrize("name", ONE_SAMPLE)
def test_a_file_for_each_sample(write, tmp_path, name):
    files = [write(table(*ONE_SAMPLE[name]), f"run/{name.format(sample)}") for sample in "ab"]
    for source in (files, tmp_path / "run"):
        assert read(source).to_pandas().to_dict() == {sample: {"f0": 1, "f1": 2, "f2": 3} for sample in "ab"}
    assert read(files[0]).values.tolist() == [[1], [2], [3]]


BOTH_SAMPLES = {
    "Cuffdiff": ("tracking_id,a_count,a_count_variance,a_status,b_count,b_count_variance,b_status", "F,A,9,OK,B,9,OK"),
    "Cuffdiff FPKM": ("tracking_id,gene_id,length,a_FPKM,a_conf_lo,b_FPKM,b_conf_lo", "F,G,-,A,0,B,0"),
    "methylation": ("Index,TargetID,a.AVG_Beta,a.Intensity,b.AVG_Beta,b.Intensity,DIST_TO_TSS", "A,F,A,99,B,99,50"),
    "MaxQuant": (
        "Protein IDs,Majority protein IDs,Peptides,Peptides a,Peptides b,Score,Intensity,Intensity a,Intensity b,"
        "LFQ intensity a,LFQ intensity b,Reverse,id",
        "F,F,4,2,2,30.5,9000,70,80,A,B,,A",
    ),
    "MaxQuant without LFQ": ("Protein IDs,Majority protein IDs,Intensity,Intensity a,Intensity b", "F,F,9000,A,B"),
    "FragPipe": (
        "Protein,Protein Length,a Spectral Count,b Spectral Count,a Intensity,b Intensity,a Unique Intensity,"
        "b Unique Intensity,Indistinguishable Proteins",
        "F,300,9,9,A,B,9,9,",
    ),
    "DIA-NN": ("Protein.Group,Protein.Names,Genes,N.Sequences,a,b", "F,N_HUMAN,N,12,A,B"),
    "Spectronaut": (
        "PG.ProteinGroups,PG.Genes,[1] a.raw.PG.Qvalue,[2] b.raw.PG.Qvalue,[1] a.raw.PG.Quantity,[2] b.raw.PG.Quantity",
        "F,N,0.01,0.01,A,B",
    ),
    "Proteome Discoverer": ("Accession,# PSMs,Abundance: a,Abundance: b,Found in Sample: a", "F,9,A,B,High"),
    "miRDeep2": ("#miRNA,read_count,precursor,total,a,b,a(norm),b(norm)", "F,99,p,99,A,B,0.5,0.7"),
    "XCMS": ("name,mzmed,mzmin,rt,npeaks,a,b", "F,100.5,100.4,60,7,A,B"),
    "NanoString": ("Code.Class,Name,Accession,a,b", "Endogenous,F,NM_1,A,B"),
    "nSolver": (
        "Probe Name,Class Name,% Samples above Threshold,Avg Count,Min Count,Max Count,%CV,StdDev of Counts,a,b",
        "F,Endogenous,100,7,6,8,9,9,A,B",
    ),
    "FragPipe without intensities": (
        "Protein,Protein Length,Combined Spectral Count,a Spectral Count,b Spectral Count,a Total Spectral Count,"
        "b Total Spectral Count,Indistinguishable Proteins",
        "F,300,9,A,B,9,9,",
    ),
    "Spectronaut peptides": ("PG.ProteinGroups,PEP.StrippedSequence,[1] a.d.PEP.Quantity,[2] b.d.PEP.Quantity", "P,F,A,B"),
    "methylation signals": ("TargetID,a.Signal_A,a.Signal_B,b.Signal_A,b.Signal_B", "F,9,A,9,B"),
    "Perseus": ("a,b,C: Reverse,N: Razor + unique peptides,N: Intensity,T: Protein IDs", "A,B,,7,9,F"),
    "tumour and normal": ("gene,T: a,N: b", "F,A,B"),
    "AlphaPept": (",a_LFQ,b_LFQ,a,b", "F,9,9,A,B"),
    "BioMart": ("Gene stable ID,Gene start (bp),Gene % GC content,Transcript count,a,b", "F,9,9,9,A,B"),
    "DEXSeq results": ("id,exonBaseMean,genomicData.start,genomicData.width,countData.a,countData.b", "F,9,9,9,A,B"),
    "MetaboLights": (
        "database_identifier,metabolite_identification,mass_to_charge,taxid,smallmolecule_abundance_sub,a,b",
        ",F,100.5,9606,,A,B",
    ),
}  # fmt: skip
PROTEOMICS = ["MaxQuant", "FragPipe", "DIA-NN", "Spectronaut"]


@pytest.mark.parametrize("name", BOTH_SAMPLES)
def test_one_table_for_all_samples(write, name):
    x = read(write(table(*BOTH_SAMPLES[name])))
    assert x.values.tolist() == [[1, 4], [2, 5], [3, 6]] and list(x.gene.values) == ["f0", "f1", "f2"]
    assert [sample[-1] for sample in x["sample"].values] == ["a", "b"]


@pytest.mark.parametrize("mark", ["0", "Filtered"])
@pytest.mark.parametrize("name", PROTEOMICS)
def test_a_mark_for_not_measured_is_missing(write, name, mark):
    header, row = BOTH_SAMPLES[name]
    x = read(write(table(header, row.replace("A,B", f"{mark},B"))))
    np.testing.assert_array_equal(x, [[np.nan, 4], [np.nan, 5], [np.nan, 6]])


def test_decoys_can_be_dropped_as_the_note_says(write):
    content = table(*BOTH_SAMPLES["MaxQuant"])
    for saved, kept in [(content, 3), (content.replace("\t\t2\n", "\t+\t2\n"), 2)]:
        assert read(write(saved), where={"Reverse": ""}).sizes["gene"] == kept


def test_minus_666_among_other_negative_values_is_a_value(write):
    assert read(write("#1.2\n2\t2\nName\tDescription\ta\tb\ng\tx\t-666\t5\nh\ty\t-700\t9\n")).sum() == -1352


def test_reports_with_a_row_for_each_precursor(write):
    rows = "".join(
        f"{run}\tP{i}\tN\tpep{j}\t{j + 7}\t{i + k}\n"
        for k, run in enumerate("ab")
        for i in (1, 3)
        for j in (0, 1)
    )
    x = read(write("Run\tProtein.Group\tGenes\tPrecursor.Id\tPrecursor.Quantity\tPG.MaxLFQ\n" + rows))
    assert x.to_pandas().to_dict() == {"a": {"P1": 1, "P3": 3}, "b": {"P1": 2, "P3": 4}}


def test_loci_of_one_gene_add_up_across_files(write, tmp_path):
    header, *rows = table(*ONE_SAMPLE["{}.gene.abundance.txt"]).replace("f2", "f1").splitlines(keepends=True)
    write("".join([header, *rows]), "run/a.gene.abundance.txt")
    write("".join([header, *rows[::-1]]), "run/b.gene.abundance.txt")
    assert read(tmp_path / "run").values.tolist() == [[1, 1], [5, 5]]


def test_dexseq(write):
    x = read(write("G0:001\t10\nG0:002\t11\n_ambiguous\t3\n_empty\t400\n_lowaqual\t900\n_notaligned\t0\n"))
    assert x.values.tolist() == [[10], [11]]


RCC = """<Header>\nFileVersion,1.7\n</Header>\n\n<Code_Summary>\nCodeClass,Name,Accession,Count
Endogenous,G0,NM_0,10\nPositive,POS_A(128),ERCC,11\n</Code_Summary>\n\n<Messages>\n</Messages>\n"""
MWTAB = """#METABOLOMICS WORKBENCH x\nVERSION\t1\nMS_METABOLITE_DATA:UNITS\tarea\nMS_METABOLITE_DATA_START
Samples\ta\tb\nFactors\tGroup:ill | Sex:f\tGroup:well | Sex:f\nm0\t1\t2\nm1\t3\t4\nMS_METABOLITE_DATA_END\n#END\n"""


def test_tables_inside_other_text(write, tmp_path):
    for name in "ab":
        write(RCC, f"run/{name}.RCC")
    x = read(tmp_path / "run", where={"CodeClass": "Endogenous"})
    assert x.to_pandas().to_dict() == {"a": {"G0": 10}, "b": {"G0": 10}}
    x = read(write(MWTAB))
    assert x.values.tolist() == [[1, 2], [3, 4]] and list(x.Group.values) == ["ill", "well"]
    np.testing.assert_array_equal(read(write(MWTAB.replace("m0\t1\t2", "m0\t1"))), [[1, np.nan], [3, 4]])
    with pytest.raises(InputError, match="mwTab file"):
        read(write(MWTAB[: MWTAB.index("MS_")]))


@pytest.mark.parametrize("beside", [[100, 200], []])
def test_a_workbook_of_rcc_files(tmp_path, beside):
    rows = [["File Attributes"], ["File name", "", "", "a.RCC", "b.RCC"], ["Owner", "", "", "x", "x"]]
    rows += [["FOV Count", "", "", 600, 600], ["Reporter Counts"]]
    rows += [["Code Class", "Name", "Accession", *beside], ["Endogenous", "G0", "NM_0", 1, 2]]
    pd.DataFrame(map(pd.Series, rows)).to_excel(tmp_path / "c.xlsx", header=False, index=False)
    assert read(tmp_path / "c.xlsx").to_pandas().to_dict() == {"a": {"G0": 1}, "b": {"G0": 2}}


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (
            b"#version 2.4\nHugo_Symbol\tEntrez_Gene_Id\tVariant_Classification\tt_depth\nA\t1\tSilent\t9\n",
            "MAF",
        ),
        (b"##fileformat=VCFv4.2\n", "VCF"),
        (gzip.compress(b"BAM\x01\0\0"), "BAM"),
        (b"@r1\nACGT\n+\nIIII\n", "FASTQ"),
        (b"@\0\0\0\x04\0\0\0\xff", "CEL"),
        (b"study;Olink NPX Manager\nNPX data;\nPanel;Olink Inflammation\nAssay;IL8\n", "Olink"),
        (b"^DATABASE = GeoMiame\n", "SOFT"),
        (b"<!DOCTYPE html>\n<html>", "web page"),
        (gzip.compress(b"\x89HDF\r\n\x1a\n\0\0"), "Unpack"),
        (b"version https://git-lfs.example/spec/v1\nsize 9\n", "LFS"),
        (bytes(range(256)), "binary"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_formats_are_refused_by_name(write, content, name):
    with pytest.raises(InputError, match=name) as refusal:
        read(write(content))
    assert "UTF-8" not in str(refusal.value)


@pytest.mark.parametrize("first", ["CRAMP1", "IDAT", "FEA1", "ATF", "PAR1", "RDX"])
def test_a_first_gene_that_is_spelt_like_a_formats_mark(write, first):
    assert read(write(f"{first}\t1\nB\t2\n")).gene.values[0] == first


def test_olinks_long_export(write):
    rows = [
        f"{sample};{kind};OID{i};G{i};P{i};0.2;{value * i}"
        for sample, kind, value in [("a", "SAMPLE", -0.5), ("b", "SAMPLE", 2), ("c", "PLATE_CONTROL", 9)]
        for i in range(3)
    ]
    file = write("\n".join(["SampleID;SampleType;OlinkID;Assay;PlateID;LOD;NPX", *rows]))
    x = read(file, where={"SampleType": "SAMPLE"})
    assert x.to_pandas().to_dict("list") == {"a": [0, -0.5, -1], "b": [0, 2, 4]}
    assert list(x["Assay"].values) == ["G0", "G1", "G2"]


def test_spectronauts_long_report_repeats_a_protein_for_each_fragment(write):
    rows = [
        f"Not Defined\t{run}\t1\tP{i}\t{value * i}\t{fragment}.5"
        for run, value in [("a", 10), ("b", 20)]
        for i in range(3)
        for fragment in range(2)
    ]
    report = "\n".join(
        ["R.Condition\tR.FileName\tR.Replicate\tPG.ProteinGroups\tPG.Quantity\tF.PeakArea", *rows]
    )
    assert read(write(report)).fillna(-1).to_pandas().to_dict("list") == {
        "a": [-1, 10, 20],
        "b": [-1, 20, 40],
    }
    with pytest.raises(InputError, match="long Spectronaut report"):
        read(write(report.replace("PG.Quantity", "FG.Charge")))


def test_ballgowns_exons(write):
    x = read(
        write(table("e_id,chr,start,rcount,ucount,mrcount,cov,cov_sd", "B,X,9,A,1,1.5,2.5,3.5"), "a.ctab")
    )
    assert x.values.tolist() == [[1], [2], [3]] and list(x.gene.values) == ["4", "5", "6"]


def test_a_fold_change_and_its_logarithm_are_not_two_samples(write):
    with pytest.raises(InputError, match="statistics and no samples"):
        read(write(table("id,baseMean,foldChange,log2FoldChange,pval", "F,9,A,B,0.1")))


@pytest.mark.parametrize("cell", ["about 1.5", "#DIV/0!"])
def test_a_bad_value_is_reported_where_the_samples_come_first(write, cell):
    with pytest.raises(InputError, match="column 'a'"):
        read(write(f"a,b,T: Protein IDs\n{cell},2.5,P\n3.5,4.5,Q\n5.5,6.5,R\n"))


def test_gene_sets_in_lines_or_in_columns(write):
    expected = {"up": ["A", "B"], "down": ["C"]}
    columns = "up\tdown\n{0}\t{0}\nA\tC\nB\n"
    for file in [
        write("up\tna\tA\tB\ndown\tna\tC\n", "sets.gmt"),
        write(columns.format("from a paper"), "sets.gmx"),
        write(columns.format("na"), "sets.txt"),
    ]:
        assert {own.name: own.members for own in read_gene_sets(file)} == expected


def test_windows_paths_name_samples():
    labels = path_labels([PureWindowsPath(rf"C:\Users\me\run\{name}\quant.sf") for name in ("ko", "wt")])
    assert labels.to_dict("list") == {"sample": ["ko", "wt"], "file": ["ko/quant.sf", "wt/quant.sf"]}
    for paths in (
        [r"C:\data\a.counts.txt"],
        [r"C:\a.txt", r"D:\x\b.txt"],
        [r"\\host\share\a.tsv", r"C:\b.tsv"],
    ):
        assert list(path_labels(list(map(PureWindowsPath, paths)))["sample"]) == ["a", "b"][: len(paths)]
