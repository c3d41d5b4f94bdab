"""INPUT against Python's own readers, and on files as people save them."""

import csv
import gzip
import random
import struct
from pathlib import Path

import pytest

import sidestep

ROWS = [(1.0, "Zoë", 2.5), (2.0, "a,b", None), (3.0, "", -4.0)]
TEXT = 'id,name,x\n1,Zoë,2.5\n2,"a,b",\n3,,-4\n'
READ = "data out; infile {} dsd truncover firstobs=2; input id name :$12. x; run;"


def random_number(rng):
    digits = "".join(rng.choices("0123456789", k=rng.randint(1, 18)))
    point = rng.randint(0, len(digits))
    text = digits if rng.random() < 0.4 else f"{digits[:point]}.{digits[point:]}"
    return rng.choice(["", "", "-", "+"]) + text + rng.choice([""] * 9 + ["e3", "E-2"])


@pytest.mark.parametrize("optimize", [False, True])
def test_numbers_are_read_as_python_reads_them(submit, optimize):
    rng = random.Random(1)
    texts = [random_number(rng) for _ in range(20_000)]
    lines = (
        f"{text:>24}{text:<24}{text[-9:].partition('e')[0].partition('E')[0]:>10} {text}" for text in texts
    )
    Path("in.txt").write_text("\n".join(lines))
    program = "data out; infile 'in.txt'; input right 24. left 24. short ?? 10. listed; run;"
    rows, _ = submit(program, optimize=optimize)
    for text, (right, left, short, listed) in zip(texts, rows, strict=True):
        assert right == left == listed == float(text), text
        assert short == float(text[-9:].partition("e")[0].partition("E")[0]), text


def test_malformed_numbers_are_invalid(submit):
    texts = [
        "1-",
        "1..2",
        "1.2.3",
        "12345678.1.2",
        "1.23456789.1",
        "--1",
        "1 2",
        "1,2",
        "/",
        ":",
        "1é",
        "..",
        "1\0",
    ]
    Path("in.txt").write_text("".join(f"{text}|{text:>14}\n" for text in texts))
    rows, _ = submit("data out; infile 'in.txt' dlm='|'; input a ? b ? 14.; bad = _error_; run;")
    assert rows == [(None, None, 1.0)] * len(texts)


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("longest", [6, 40])
def test_csv_is_read_as_python_wrote_it(submit, quoting, longest):
    rng = random.Random(longest)

    def word():
        return (
            "x" * (rng.random() < 0.9)
            and "a" + "".join(rng.choices("ab ,\"'é", k=rng.randint(0, longest))) + "z"
        )

    rows = [(word(), float(rng.randint(-99, 99)), word(), word()) for _ in range(5000)]
    with open("in.csv", "w", newline="") as file:
        csv.writer(file, quoting=quoting).writerows(rows)
    program = "data out; infile 'in.csv' dsd; input a :$90. n b :$90. c :$90.; run;"
    assert submit(program, optimize=True)[0] == rows


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode(),
        TEXT.rstrip().encode(),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "\r").encode(),
        TEXT.replace("\n", "\r\n").encode() + b"\x1a",
        TEXT.encode("utf-8-sig"),
        TEXT.replace("\n", "\r\n").encode("utf-16"),
        b"\xfe\xff" + TEXT.encode("utf-16-be"),
    ],
)
def test_line_endings_and_marks(submit, content):
    Path("in.csv").write_bytes(content)
    assert submit(READ.format("'in.csv'"))[0] == ROWS


def test_encoding_and_compression(submit):
    Path("in.gz").write_bytes(gzip.compress(TEXT.encode("cp1252")))
    assert submit(READ.format("'in.gz' zip gzip encoding='wlatin1'"))[0] == ROWS


def test_a_cut_compressed_file_is_an_error(submit):
    Path("in.gz").write_bytes(gzip.compress(TEXT.encode() * 1000)[:-20])
    with pytest.raises(sidestep.SASError, match=r"in\.gz"):
        submit(READ.format("'in.gz' zip gzip"))


def test_a_missing_file_is_an_error_that_spares_the_output(submit):
    Path("kept.txt").write_text("old")
    with pytest.raises(sidestep.SASError, match=r"Physical file does not exist, .*absent\.txt"):
        submit("data _null_; file 'kept.txt'; infile 'absent.txt'; input; put _infile_; run;")
    assert Path("kept.txt").read_text() == "old"


def test_long_records_and_short_ones_across_blocks(submit):
    lengths = [0, 70_000, 1, 300_000, *[0] * 100_000, 5]
    Path("in.txt").write_bytes(b"".join(b"x" * length + b"\r\n" for length in lengths))
    program = "data out; infile 'in.txt' lrecl={} length=size; input; n = size; run;"
    assert submit(program.format(1_000_000))[0] == [(float(length),) for length in lengths]
    rows, log = submit(program.format(100))
    assert rows == [(float(min(length, 100)),) for length in lengths]
    assert "One or more lines were truncated." in log


@pytest.mark.parametrize("layout", ["recfm=f lrecl=12", "recfm=n"])
def test_binary_records(submit, layout):
    rows = [(float(n), n / 7) for n in range(-300, 300)]
    Path("in.bin").write_bytes(b"".join(struct.pack("<id", int(n), x) for n, x in rows))
    assert submit(f"data out; infile 'in.bin' {layout}; input n ib4. x rb8.; run;")[0] == rows


def test_note2err_makes_invalid_data_an_error(submit):
    with pytest.raises(sidestep.SASError, match="Invalid data for x in line 4 1-3"):
        submit("options dsoptions=note2err;\ndata out; input x; datalines;\n1\nabc\n;")


def test_a_wide_record(submit):
    rows = [tuple(float(row * 1000 + column) for column in range(400)) for row in range(3)]
    Path("in.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    assert submit("data out; infile 'in.csv' dsd; input x1-x400; run;")[0] == rows


@pytest.mark.parametrize("optimize", [False, True])
def test_a_long_fixed_layout(submit, optimize):
    rng = random.Random(3)
    widths = [rng.randint(2, 12) for _ in range(60)]
    items, lines, rows, column = [], ["", "", ""], [[], [], []], 1
    for place, width in enumerate(widths):
        gap, is_text = rng.choice([0, 0, 2]), place % 3 == 0
        column += gap
        pointed = f"v{place} {'$' * is_text}{width}."
        by_columns = f"v{place} {'$' * is_text} {column}-{column + width - 1}"
        items.append(rng.choice([f"@{column} {pointed}", f"+{gap} {pointed}", by_columns]))
        column += width
        for row in range(3):
            number = rng.randrange(10 ** rng.randint(1, width))
            lines[row] += "#" * gap + str(number).rjust(width)
            rows[row].append(str(number) if is_text else float(number))
    Path("in.txt").write_text("\n".join(lines))
    program = f"data out; infile 'in.txt'; input {' '.join(items)}; run;"
    assert submit(program, optimize=optimize)[0] == [tuple(row) for row in rows]


def test_a_long_list_flows_over_and_names_invalid_data(submit):
    program = "data out; informat d date9.; input x1 #1 @2 x2-x9 t $ d y1-y9; datalines;\n"
    rows, log = submit(program + "1 2 3 4 5\n6 7 8 9 word 02JAN1960 1 2 3\n4 5 six 7 8 9\n;")
    assert rows == [(1, *range(1, 10), "word", 1, 2, 3, 4, 5, None, 7, 8, 9)]
    assert "Invalid data for y6 in line 4 5-7." in log


@pytest.mark.parametrize("count", [2, 20])
@pytest.mark.parametrize(("last_line", "is_lost"), [("", False), ("7", True)])
def test_a_card_is_lost_only_after_a_value_is_read(submit, count, last_line, is_lost):
    """As in published SAS logs of files that end in a blank line."""
    Path("in.txt").write_text("1 " * count + f"\n{last_line}\n")
    rows, log = submit(f"data out; infile 'in.txt'; input x1-x{count}; run;")
    assert rows == [(1,) * count]
    assert "SAS went to a new line" in log
    assert ("LOST CARD" in log) == is_lost


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_padded_text_loses_its_blanks(submit, ending):
    texts = ["", ".", " .", ". x", " lead", "-", "z" * 50]
    texts += [("ab  c" * 10)[:size] for size in range(50)]
    lines = [f"{text:50}|{text}" for text in texts] * 3
    Path("in.txt").write_bytes("".join(line + ending for line in lines).encode())
    rows, log = submit("data out; infile 'in.txt' truncover; input a $50. @1 b $char7. @52 c $50.; run;")
    plain = [text.strip() if text.strip() != "." else "" for text in texts]
    assert rows == [(own, text[:7].rstrip(), own) for own, text in zip(plain, texts, strict=True)] * 3
    assert "minimum record length was 51" in log and "maximum record length was 101" in log
