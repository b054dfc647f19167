import pytest
from hypothesis import given
from hypothesis import strategies as st

import sarsparse as ss

EXPECTED = [("Citroën C3", (20.663, -18.7, 1.0)), ("Van", (-5.0, 3.0, 0.5))]


def read(folder, text, **options):
    path = folder / "targets.csv"
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return ss.read_targets(path, **options)


@pytest.mark.parametrize(
    "text",
    [
        "name,x,y,z\nCitroën C3,20.663,-18.7,1\nVan,-5,3,0.5\n",
        "\ufeffNAME;X;Y;Z\r\nCitroën C3;20,663;-18,7;1\r\n;;;\r\nVan;-5;3;0,5",
        'Car park, north\n\nName,X (m),Y [m],z_m\n"Citroën C3","20,663","-18,7",\n\nVan,-5,3,",5"\n',
        "sep=;\nTargets;;;\ny;x;Target;Z;notes\n−18.7 m;+20.663;Citroën C3;1;red, old\n3;-5; Van ;5E-1\n",
        "id\tlabel\tcenter_x\tcenter_y\tcenter_z\rA\tCitroën C3\t20.663\t-18.7\t1\rB\tVan\t-5\t3\t.5\r",
        '# survey\nname   x      y     z\n"Citroën C3" 20.663 -18.7 1\n# moved\nVan  -5  3  0.5\n',
        "name,x,y,z\n-,m,m,(m)\nCitroën C3\0,20.663,-18.7,1\nVan,-5,3,0.5\n",
        ",name, x, y, z,\n0,Citroën C3, 20.663, -18.7, 1,\n,name, x, y, z,\n1,Van, -5, 3, 0.5,\n",
    ],
)
def test_tables_as_people_save_them(text, tmp_path):
    assert [(target.name, target.grid.center) for target in read(tmp_path, text)] == EXPECTED


def test_sizes_names_and_their_defaults(tmp_path):
    text = "name,x,y,size_x,LY,Size Z,spacing,length\n,0,0\ncar,0,0,5,6,0,0.1\nCar,0,0,,,,,12\n"
    assert [(target.name, target.grid) for target in read(tmp_path, text, spacing=0.2)] == [
        ("target 1", ss.Grid((0, 0, 1), (8, 8, 4), 0.2)),
        ("car", ss.Grid((0, 0, 0), (5, 6, 0), 0.1)),
        ("Car (line 4)", ss.Grid((0, 0, 1), (14, 14, 4), 0.2)),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "a,1,2\nb,4.5,3\nc,2,-9\nTotal,7.5,-4\nMean:,2.5,-1.33",
        "TOTAL,7.5,-4\na,1,2\nb,4.5,3\nc,2,-9",
        "a,1,2\nb,4.5,3\nSum,5.5,5\nc,2,-9\nSum,2,-9\nTotals,7.5,-4",
        "a,1,2\nb,4.5,3\nc,2,-9\nTotal,3 cars\nAverage,,",
    ],
)
def test_totals_and_means_are_passed_over_with_a_warning(text, tmp_path):
    with pytest.warns(UserWarning, match=r"line \d was passed over"):
        assert [target.name for target in read(tmp_path, f"name,x,y\n{text}")] == ["a", "b", "c"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("names", [["Total"], ["car", "Total", "Mean"], ["sum", "van", "Average"]])
def test_a_target_may_be_named_like_a_total(names, tmp_path):
    rows = [f"{name},{3 + index**2},{-7 * index}" for index, name in enumerate(names)]
    assert [target.name for target in read(tmp_path, "\n".join(["name,x,y", *rows]))] == names


def test_thousands_marks(tmp_path):
    (target,) = read(tmp_path, "x;y;z\n1,009.97;-1.009,97;1\u00a0009\n")
    assert target.grid.center == (1009.97, -1009.97, 1009)


def test_the_survey_of_the_gotcha_car_park(measured):
    targets = ss.read_targets(measured / "gotcha/vehicles.csv")
    assert len(targets) == 11
    assert (targets[6].name, targets[6].grid) == ("NissanSentra", ss.Grid((22.685, -28.302, 1), (8, 8, 4)))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no heading"),
        ("car,1,2,3", "no heading"),
        ("name,x,y\n\n", "no targets"),
        ("name,x,y\ncar,1,\n", "line 2: y must be given"),
        ("name,x,y\ncar,1,nan\n", "line 2: y must be a number"),
        ("name,x,y\ncar,20,7,-18,7\n", "line 2: there are 5 cells under 3 headings"),
        ("name;x;y\ncar;1,250;2.5\n", "line 2: x is '1,250'.*thousands"),
        ("name,x,y,size\ncar,1,2,-3\n", "line 2: size must not be negative"),
        ("name,x (ft),y (ft)\ncar,1,2\n", "must be in metres"),
        ("name x (m) y (m) z (m)\ncar 1 2 3\n", "line 2 does not have one cell for each heading"),
        ("name,x,y,dx\ncar,1,2,3\n", "a size or a spacing"),
        ("name,x,y,X_m\ncar,1,2,3\n", "both give x"),
        ('x,y,name\n1,2,"car\n3,4,van\n', "quote"),
        ("name,x,y\nCitroën,1,2".encode("cp1252"), "CSV UTF-8"),
        pytest.param("x,y\n" + "1,2\n" * 600_000, "the limit is 2,000,000", id="huge"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(text, cause, tmp_path):
    with pytest.raises(ss.InputError, match=f"targets.csv.*{cause}"):
        read(tmp_path, text)


@given(
    centers=st.lists(st.tuples(*[st.floats(-1e4, 1e4)] * 3), min_size=1, max_size=4),
    separator=st.sampled_from(";\t|"),
    mark=st.sampled_from(".,"),
)
def test_any_numbers_come_back_exactly(tmp_path_factory, centers, separator, mark):
    text = "\n".join(separator.join(map(str, row)).replace(".", mark) for row in ["xyz", *centers])
    assert [target.grid.center for target in read(tmp_path_factory.mktemp("table"), text)] == centers
