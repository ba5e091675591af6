import csv
from unicodedata import normalize

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from rasa_audio_intent.training.manifest import ManifestError, Recording, read_manifest

CANONICAL_CSV = (
    'path,intent,text,entities\nclips/a.wav,order,"a tea, please","{""drink"": ""tea""}"\nclips/b.wav,faq/hours,,\n'
)


@pytest.fixture
def read_csv(tmp_path):
    (tmp_path / "clips").mkdir()
    for name in "ab":
        (tmp_path / "clips" / f"{name}.wav").touch()

    def write_and_read(text, encoding="utf-8"):
        (tmp_path / "list.csv").write_bytes(text.encode(encoding))
        return read_manifest(tmp_path / "list.csv")

    return write_and_read


@pytest.mark.parametrize(
    "text",
    [
        CANONICAL_CSV,
        "\ufeff" + CANONICAL_CSV.replace("\n", "\r\n"),
        CANONICAL_CSV.replace("\n", "\r"),
        CANONICAL_CSV.replace("a tea", "a\N{NO-BREAK SPACE}tea"),
        CANONICAL_CSV.replace("clips/", ".\\clips\\"),
        CANONICAL_CSV.replace(",", ";").replace("tea;", "tea,"),
        CANONICAL_CSV.replace(",", "\t").replace("tea\t", "tea,"),
        CANONICAL_CSV.replace("path,intent,text,entities", '"PATH", "Intent" ,Text,Entities,,'),
        CANONICAL_CSV.replace("\n", "\n\n,,,\n  \n"),
        'The "kitchen recordings; March,,,\n\n' + CANONICAL_CSV,
        "sep=,\n" + CANONICAL_CSV.replace("hours,,", "hours"),
        CANONICAL_CSV.replace("clips/b", "\ufeffpath,intent,text,entities\nclips/b"),
    ],
)
def test_csv_dialects_give_the_same_recordings(text, read_csv, tmp_path):
    assert read_csv(text) == [
        Recording(tmp_path / "clips/a.wav", "order", "a tea, please", (("drink", "tea"),)),
        Recording(tmp_path / "clips/b.wav", "faq/hours", "", ()),
    ]


@pytest.mark.parametrize("file_name_form", ["NFC", "NFD"])
@pytest.mark.parametrize("manifest_form", ["NFC", "NFD"])
def test_paths_and_intents_accept_nfc_and_nfd(file_name_form, manifest_form, read_csv, tmp_path):
    (tmp_path / (name := normalize(file_name_form, "thé"))).mkdir()
    (file := tmp_path / name / "1.wav").touch()
    (recording,) = read_csv(normalize(manifest_form, "path,intent\nthé/1.wav,thé"))
    assert recording.path.samefile(file)
    assert recording.intent == read_manifest(tmp_path)[-1].intent == "thé"


def test_entities_are_none_without_their_column_and_may_repeat(read_csv):
    assert read_csv("intent,speaker,path\nyes,7,clips/a.wav")[0].entities is None
    (recording,) = read_csv('path;intent;entities\nclips/a.wav;order;{"with": ["ham", "egg"], "count": 2}')
    assert recording.entities == (("count", "2"), ("with", "egg"), ("with", "ham"))


@pytest.mark.parametrize(
    ("text", "expected_error"),
    [
        ("", "no header"),
        ("file,label\nclips/a.wav,yes", "`path` and `intent`"),
        ("path,intent\n", "no recordings"),
        ("path,intent,Intent\nclips/a.wav,yes,no", "two columns are called `intent`"),
        ("Title\npath,intent\n\nclips/a.wav,", "line 4: the `intent` cell is empty"),
        ("path,intent\nC:\\clips\\a.wav,yes", r"line 2: there is no file C:\\clips"),
        ("path,intent,text\nclips/a.wav,yes,yes, please", "line 2: there are more cells"),
        ('path,intent,text\nclips/a.wav,yes,"yes\nclips/b.wav,no,no\n', "line 2: a cell runs over"),
        ("path,intent,entities\nclips/a.wav,order,drink=tea", "line 2: the entities must be JSON"),
        ("path,intent,entities\nclips/a.wav,order,[1]", "line 2: the entities must be JSON"),
    ],
)
def test_invalid_or_ambiguous_manifest_is_rejected_with_its_cause(text, expected_error, read_csv):
    with pytest.raises(ManifestError, match=expected_error):
        read_csv(text)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_non_utf8_encoding_is_rejected_with_a_hint(encoding, read_csv):
    with pytest.raises(ManifestError, match="CSV UTF-8"):
        read_csv(CANONICAL_CSV.replace("tea", "thé"), encoding)


@settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(text=st.text(alphabet="aé ,;|\t\"'\\="), delimiter=st.sampled_from(",;\t|"))
def test_text_round_trips_through_a_csv_writer(text, delimiter, read_csv, tmp_path):
    with (tmp_path / "sheet.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([["text", "path", "intent"], [text, "clips/a.wav", "yes"]])
    assert read_manifest(tmp_path / "sheet.csv") == [Recording(tmp_path / "clips/a.wav", "yes", " ".join(text.split()))]


def test_directory_manifest_reads_labels_from_subdirectory_names(tmp_path):
    names = ["yes/1.wav", "faq/hours/clip", "yes/.DS_Store", "yes/Thumbs.db", "__MACOSX/yes/1.wav", "README"]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert read_manifest(tmp_path) == [
        Recording(tmp_path / names[1], "faq/hours"),
        Recording(tmp_path / names[0], "yes"),
    ]
