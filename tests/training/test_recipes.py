import pytest

from bioensemble.system.errors import RecipeError
from bioensemble.training.members.cnn.member import CnnMember
from bioensemble.training.members.svm.member import DescriptorMember, FrozenMember
from bioensemble.training.recipes.parsing import read_preset, read_recipe, recipe_of
from bioensemble.training.recipes.schema import Recipe
from bioensemble.training.recipes.shipped import PRESETS

GRID = """\
# Für Zellen
members = ["ltp", { members = ["resnet18", "vgg16"], pooling = ["max", "gem"] }]
learning_rate = [0.001, 0.0001]
"""


@pytest.fixture
def parse(tmp_path):
    def parse(text, encoding="utf-8"):
        (tmp_path / "recipe.toml").write_bytes(text.encode(encoding))
        return read_recipe(tmp_path / "recipe.toml")

    return parse


def test_the_four_forms_of_a_name():
    assert recipe_of(["LTP", "resnet18", " resnet18:gem", "frozen:resnet18"]).parts == (
        DescriptorMember(descriptor="ltp"),
        CnnMember(topology="resnet18"),
        CnnMember(topology="resnet18", pooling="gem"),
        FrozenMember(topology="resnet18"),
    )


def test_a_timm_source_keeps_its_colon():
    names = ["frozen:hf-hub:owner/name", "local-dir:/lab/net:gem"]
    assert recipe_of(names).parts == (
        FrozenMember(topology="hf-hub:owner/name"),
        CnnMember(topology="local-dir:/lab/net", pooling="gem"),
    )


def test_a_grid_expands_under_one_vote_per_topology(parse):
    recipe = parse(GRID)
    ltp, networks = recipe.parts
    assert ltp == DescriptorMember(descriptor="ltp")
    assert [len(topology.parts) for topology in networks.parts] == [4, 4]
    assert list(recipe.names().values())[1:4] == [
        "resnet18:max learning_rate=0.001",
        "resnet18:max learning_rate=0.0001",
        "resnet18:gem learning_rate=0.001",
    ]
    assert Recipe.model_validate_json(recipe.model_dump_json()) == recipe


def test_a_topology_keeps_its_vote_while_one_member_survives(parse):
    recipe = parse(GRID)
    survivors = recipe.members[1:6]
    (networks,) = recipe.rewrite(lambda m: m if m in survivors else None).parts
    assert [len(topology.parts) for topology in networks.parts] == [4, 1]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_recipe_saved_on_windows_reads_like_a_clean_one(parse, encoding):
    assert parse(GRID.replace("\n", "\r\n"), encoding) == parse(GRID)


def test_weights_are_found_from_the_recipes_folder(parse, tmp_path):
    (member,) = parse('members = "frozen:resnet50"\nweights = "lab.pth"').members
    assert member.weights == str(tmp_path / "lab.pth")


def test_a_tilde_that_starts_no_home_is_part_of_the_name(parse, tmp_path):
    (member,) = parse('members = "resnet18"\nweights = "~old.pth"').members
    assert member.weights_file == tmp_path / "~old.pth"


def test_settings_beside_a_preset_outrank_its_own(parse):
    recipe = parse('members = "fcn-two"\nwithout = ["vgg19", "alexnet"]\nbatch_size = 30')
    assert {(m.topology, m.batch_size) for m in recipe.members} == {
        ("googlenet", 30),
        ("vgg16", 30),
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "'members' is empty or missing"),
        ("members = [ltp]", "not valid TOML"),
        ('members = "resnet18"\nlearning_rat = 1', "Did you mean 'learning_rate'"),
        ('members = "resnet18:gme"', "no pooling 'gme'"),
        ('members = "resnet18"\nlearning_rate = -1', "learning_rate = -1"),
        ('members = "ltp"\nepochs = 3', "'epochs' applies to none"),
        ('members = "ltp"\nwithout = "lbp"', "no member to leave out"),
        ('members = "col, lbp"', "its own quotes"),
        ('members = "resnet18"\nweights = "lab\\resnet.pth"', "lost a backslash"),
        ("members = [3]", "not 3"),
        ('members = "joint:vgg16+vgg19"\nweights = "a.pt"', "several networks.*'vgg19' = 'FILE'"),
        ('members = "joint:ltp+col"\nweights = "a.pt"', "'weights' applies to none"),
        ('members = "vgg16"\nweights = { vgg19 = "a.pt" }', "no network beside these weights"),
        ('members = "vgg16.tv"\nweights = { vgg16.tv = "a.pt" }', "a file for each network"),
        ('members = ["ltp", "joint:ltp+col"]\nsvm = "paper"', "always tuned"),
        ('members = "local-dir:a/net"\nwithout = "local-dir:b/net"', "no member to leave out"),
        ('members = "lpt"', "Did you mean 'ltp'"),
        ('members = "joint:ltp"', "two or more"),
        ('members = "joint:ltp+LTP"', "two or more"),
        ('[[members]]\nmembers = "ltp"\nprune = true', "Move it to the top"),
        ('members = "joint:ltp+resnet18:gem"', "two or more frozen"),
        ('members = "joint:col+lpt"', "Did you mean 'ltp'"),
        ('members = "ltp:gem"', "not a name like"),
    ],
)
def test_a_faulty_recipe_is_explained(parse, text, message):
    with pytest.raises(RecipeError, match=message):
        parse(text)


@pytest.mark.parametrize(
    ("name", "count"),
    [("fh", 9), ("fh+clm", 10), ("fh+clm+gold", 11), ("fus", 8), ("fcn-st", 64), ("fcn-two", 32),
     ("fcn+", 96), ("here1", 89), ("here2", 91), ("paper", 89), ("survey", 4)],
)  # fmt: skip
def test_the_papers_recipes_have_their_published_sizes(name, count):
    assert len(read_preset(name).members) == count


def test_paper_is_the_networks_without_alexnet_against_fh_with_439_machines():
    from bioensemble.features import DESCRIPTORS

    networks, descriptors = read_preset("paper").parts[0].parts
    assert "alexnet" not in {member.topology for member in networks.members}
    assert {member.svm for member in descriptors.members} == {"paper"}
    assert sum(len(DESCRIPTORS[m.descriptor].blocks(3)) for m in descriptors.members) == 439


@pytest.mark.parametrize("name", PRESETS)
def test_members_have_distinct_names(name):
    names = read_preset(name).names()
    assert len(set(names.values())) == len(names)


def test_a_pooling_beside_a_preset_outranks_those_in_its_names(parse):
    members = parse('members = "standard"\npooling = "lse"').members
    assert {member.pooling for member in members if member.kind == "cnn"} == {"lse"}


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (
            "members = 'frozen:vgg16'\nweights = ['/home/ann/w.pt', '/home/bo/w.pt', 'own.pt']",
            [f"frozen:vgg16 weights={file}" for file in ("w.pt (1)", "w.pt (2)", "own.pt")],
        ),
        (
            "members = 'joint:vgg16+col'\nweights = ['/home/ann/a.pt', '/home/ann/b.pt']",
            ["joint:vgg16+col weights=a.pt", "joint:vgg16+col weights=b.pt"],
        ),
        (
            "members = ['local-dir:/home/ann/net:gem', 'local-dir:/home/bo/net/:gem']",
            ["local-dir:net:gem (1)", "local-dir:net:gem (2)"],
        ),
        (
            "members = ['joint:local-dir:~/net+col', 'frozen:Local-Dir:home\\ann\\net']",
            ["joint:local-dir:net+col", "frozen:local-dir:net"],
        ),
    ],
)
def test_members_are_named_and_saved_without_their_folders(parse, text, names):
    recipe = parse(text)
    assert list(recipe.names().values()) == names
    assert "/" not in recipe.model_dump_json()


def test_a_local_folder_counts_from_the_recipe_and_is_left_out_by_its_path(parse, tmp_path):
    recipe = parse(
        "members = ['frozen:local-dir:a/net', 'joint:local-dir:a/net+local-dir:b/net+col']\n"
        "without = 'frozen:local-dir:a/net'"
    )
    assert [member.name for member in recipe.members] == ["joint:local-dir:net+col"]
    assert [network.topology for network in recipe.networks] == [f"local-dir:{tmp_path / 'b/net'}"]


@pytest.mark.parametrize(
    ("text", "files"),
    [
        ("members = 'joint:resnet18+col'\nweights = 'a.pt'\nsvm = 'tuned'", ["a.pt"]),
        ("members = ['frozen:vgg16', 'joint:col+vgg16']\nweights = 'a.pt'", ["a.pt", "a.pt"]),
        ("members = 'fast'\nweights = 'a.pt'", ["a.pt", "a.pt"]),
        (
            "members = ['joint:resnet18+vgg16+vgg19', 'vgg16:gem', 'alexnet']\n"
            "weights = { ResNet18 = 'a.pt', vgg16 = 'b.pt' }",
            ["a.pt", "b.pt", None, "b.pt", None],
        ),
    ],
)
def test_weights_reach_the_networks_of_a_joint_member(parse, tmp_path, text, files):
    expected = [file and str(tmp_path / file) for file in files]
    assert [network.weights for network in parse(text).networks] == expected


def test_a_joint_member_is_named_as_it_is_written_and_can_lose_a_part(parse):
    (member,) = recipe_of(["Joint: frozen:resnet18 + LET+col"]).members
    assert member.name == "joint:resnet18+let+col"
    assert member.parts[:2] == (
        FrozenMember(topology="resnet18"),
        DescriptorMember(descriptor="let"),
    )
    recipe = parse('members = ["joint:resnet18+col", "joint:resnet18+col+ric"]\nwithout = "col"')
    assert [m.name for m in recipe.members] == ["frozen:resnet18", "joint:resnet18+ric"]
