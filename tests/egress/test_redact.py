import base64
import hashlib
import json
import random
import sysconfig
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nodwyn.egress.redact import MARKER, Redactor

VALUE = "planted/7c1d+Zq09x.Wm4e"
NOISE = "a1B2c3D4e5F6g7H8i9J0" * 5
# Built from parts, so that no scanner takes this file for a leak.
TOKENS = [
    *(start + NOISE[:48] for start in ("sk-", "sk-or-v1-", "gsk_", "xai-", "hf_", "npm_")),
    *(start + "Ab_3-" * 12 for start in ("sk-proj-", "sk-ant-api03-", "glpat-", "pypi-AgE")),
    *(start + NOISE[:36] for start in ("ghp_", "gho_", "github_pat_", "sk_live_", "xoxb-1-")),
    "AIza" + NOISE[:35],
    "AKIA" + NOISE[:16].upper(),
]
BEGIN, END = (f"-----{word} RSA PRIVATE KEY-----" for word in ("BEGIN", "END"))
LINES = base64.encodebytes(random.Random(1).randbytes(250)).decode().split()
PEM = "\n".join([BEGIN, *LINES, END])
redactor = Redactor([VALUE, "ollama"])


def streamed(pieces):
    stream = redactor.stream()
    return "".join(map(stream.feed, pieces)) + stream.finish()


@pytest.mark.parametrize("secret", [VALUE, PEM, *TOKENS], ids=lambda secret: secret[:12])
def test_a_secret_is_replaced_wherever_the_stream_is_split(secret):
    for before in ("", "KEY=", "-", "a\\n", "Bearer%20", "鍵"):
        text, expected = f"{before}{secret}, then", f"{before}{MARKER}, then"
        assert redactor.redact(text) == expected
        assert streamed(text) == expected
    assert all(streamed([text[:cut], text[cut:]]) == expected for cut in range(len(text)))


def test_a_key_is_found_in_a_url_and_in_json():
    escaped = "".join(f"\\u{ord(character):04x}" for character in VALUE)
    in_json = (VALUE.replace("/", "\\/"), VALUE.replace("+", "\\u002B"), escaped)
    for echo in ("planted%2F7c1d%2BZq09x.Wm4e", *in_json):
        assert redactor.redact(f"<{echo}>") == redactor.without_keys(f"<{echo}>") == f"<{MARKER}>"


@pytest.mark.parametrize(
    "text",
    [
        PEM.replace("\n", "\r\n"),
        json.dumps({"private_key": PEM}),
        PEM.replace("\n", "\n    "),
        PEM.replace("\n", '\\n" +\n  "'),
        "\n".join(f"src/key.pem:{n}:{line}" for n, line in enumerate(PEM.split("\n"))),
        PEM.replace(
            "\n", "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0123456789ABCDEF\n\n", 1
        ),
        PEM[: PEM.index(LINES[3])],
    ],
)
def test_a_private_key_is_hidden_however_it_is_laid_out(text):
    assert not [line for line in LINES if line in redactor.redact(text)]


def test_the_text_between_two_private_keys_stays():
    assert redactor.redact(f"{PEM}\nbetween\n{PEM}") == f"{MARKER}\nbetween\n{MARKER}"


@pytest.mark.parametrize(
    "text",
    [
        "ollama",
        hashlib.sha256(b"").hexdigest(),
        "sha512-" + base64.b64encode(hashlib.sha512(b"").digest()).decode(),
        "123e4567-e89b-12d3-a456-426614174000",
        f"task-{NOISE[:32]} disk-{NOISE[:32]}",
        ".sk-fading-circle-with-a-rather-long-class-name { }",
        "sk-ecdsa-sha2-nistp256-cert-v01@openssh.com",
        "hf_hub_download_with_a_very_long_function_name(npm_config_registry)",
        'OPENAI_API_KEY="sk-..."',
        "ASIA_PACIFIC_REGION_NAME = 1",
        f'if line == "{BEGIN}":\n    inside = True\nelif line == "{END}":\n    inside = False',
        PEM.replace("RSA PRIVATE KEY", "CERTIFICATE"),
        PEM.replace("PRIVATE", "PUBLIC"),
    ],
    ids=lambda text: text[:24],
)
def test_ordinary_code_hashes_and_uuids_pass_untouched(text):
    assert redactor.redact(text) == streamed(text) == text


def test_pythons_own_library_passes_untouched():
    for file in Path(sysconfig.get_path("stdlib")).glob("*.py"):
        assert not redactor.spans(file.read_text(errors="replace")), file


def test_a_stream_holds_back_only_what_could_begin_a_secret():
    stream = redactor.stream()
    assert [stream.feed(piece) for piece in ("Hello", " tools", " sk", "y is", " plan", "e")] == [
        "Hello", " tools", " ", "sky is", " ", "plane",
    ]  # fmt: skip


PARTS = [VALUE, VALUE[:9], *TOKENS[::3], TOKENS[-1], PEM, BEGIN, END, LINES[0], "sk-", *" \n-\\na%"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PARTS), max_size=8).map("".join), st.integers(1, 90))
def test_a_stream_gives_what_the_whole_text_would(text, size):
    pieces = [text[at : at + size] for at in range(0, len(text), size)]
    assert streamed(pieces) == redactor.redact(text)
    assert VALUE not in redactor.redact(text)


@pytest.mark.parametrize(
    "unit", ["sk-", "sk-a-", BEGIN, BEGIN + "A" * 39 + " ", VALUE[:-1], "AKIA"]
)
def test_a_megabyte_of_near_misses_is_got_through(unit):
    text = unit * (2**20 // len(unit))
    assert redactor.redact(text) == text
