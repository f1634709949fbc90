"""The README and the pages in docs/: their commands run, their links lead somewhere, and they stay short."""

import random
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from app.cli.main import program
from tests.support.processes import NEURALCB, Server, environment, ok
from tests.support.waiting import eventually

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """What the pages start with `neuralcb serve`, but on a free port."""
    with Server(tmp_path_factory.mktemp("manual")) as running:
        yield running


def output_of(command, folder, service):
    """As a reader with an activated environment would see it."""
    variables = environment(url=service.url)
    variables |= {"PATH": f"{Path(NEURALCB).parent}:{variables['PATH']}", "no_proxy": "*"}
    done = subprocess.run(
        command, cwd=folder, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert done.returncode == 0, f"{command[-1]}\n{done.stdout}"
    return done.stdout


def planned_by(make_commands):
    dry_run = make_commands.replace("make ", "make --dry-run --always-make ")
    return subprocess.check_output(["sh", "-ec", dry_run], cwd=ROOT, text=True)


def test_the_readme_and_the_python_examples_lead_from_a_csv_to_a_decision(service, tmp_path):
    making, serving, using = blocks("README.md", "sh")
    assert "neuralcb demo" in planned_by(making)
    assert "pytest" in planned_by(making)
    assert serving == ". .venv/bin/activate\nneuralcb serve\n"

    draw = random.Random(0)
    more = [(draw.choice(["plus", "basic"]), draw.randrange(9), draw.choice(["off10", "none"])) for _ in range(300)]
    rows = [
        f"{plan},{orders},{offer},{10 * ((plan == 'plus') == (offer == 'off10'))}\n" for plan, orders, offer in more
    ]
    (tmp_path / "log.csv").write_text(blocks("README.md", "csv")[0] + "".join(rows))
    script = using.replace("localhost:8000", f"localhost:{service.port}")
    assert '"action":"off10"' in output_of(["sh", "-ec", script], tmp_path, service)

    ok(service.http.delete("/policies/coupons"))  # since the client's example uploads the same file
    examples = "".join(blocks("README.md", "python") + blocks("docs/reference.md", "python"))
    fitted, *summaries, loaded = output_of([sys.executable, "-c", examples], tmp_path, service).splitlines()
    assert (fitted, loaded) == ("off10", "off10")
    assert [bool(re.search("is better|raises the reward", line)) for line in summaries] == [True] * 3


def without_figures(text):
    """Another kind of processor rounds differently, which acts like another seed."""
    return " ".join(re.sub(r"[-+]?\d[\d,.]*", "#", text).split())


def test_the_tutorial_leads_from_a_log_to_a_proven_gain(service, tmp_path):
    installing, serving, *steps = blocks("docs/tutorial.md", "(?:sh|text)")
    commands = blocks("docs/tutorial.md", "sh")
    making, activating, preparing = installing.splitlines()
    assert "-m venv .venv" in planned_by(making)
    assert (activating, serving) == (". .venv/bin/activate", "neuralcb serve 2> service.log &\n")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    folder = output_of(["sh", "-ec", f"{preparing} && pwd"], tmp_path, service).strip()

    def is_counted():
        trial = shop.get("/trial")
        return trial["model"]["records"] + trial["control"]["records"] == rewards

    shop, definitions, rewards, printed = service.policy("shop"), "", 0, ""
    for step in steps:
        if step in commands:
            if "neuralcb trial" in step:
                eventually(is_counted, longest_pause=0.2)
            printed = output_of(["sh", "-ec", definitions + step], folder, service)
            # Each step has a shell of its own, so it is given the variables and functions of those before it.
            definitions += "".join(re.findall(r"^\w+=.*\n|^\w+\(\) \{\n(?:.*\n)*?\}\n", step, re.MULTILINE))
            rewards += 5_000 * printed.count("5,000 accepted")
        elif step.split()[:3] == ["line", "who", "gets"]:  # the rule's lines may come out in another order
            assert re.search(r"region is country.* shipping", printed)
            assert "days_away is" in printed
        else:
            for line in step.splitlines():
                assert without_figures(line) in without_figures(printed)
    assert (rewards, shop.get("/trial")["verdict"]) == (20_000, "better")


def test_every_command_on_a_page_exists_with_its_flags():
    for page in PAGES:
        text = page.read_text().replace("\\\n", " ")
        for name, rest in re.findall(r"(?:^ *|`)neuralcb ([a-z-]+)([^`\n]*)", text, re.MULTILINE):
            command = typer.main.get_command(program).commands[name]
            if name == "keys":
                command = command.commands[rest.split()[0]]
            flags = {flag for parameter in command.params for flag in parameter.opts}
            assert set(re.findall(r" (--[a-z-]+)", rest)) <= flags, f"{page.name}: {name}{rest}"


def test_the_manual_has_at_most_16000_words():
    assert sum(len(page.read_text().split()) for page in PAGES) <= 16_000


def test_the_readme_leads_to_every_page():
    assert set(re.findall(r"\]\(docs/([\w-]+\.md)", PAGES[0].read_text())) == {page.name for page in PAGES[1:]}


def test_links_between_pages_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            file = page.parent / target if target else page
            assert file.exists(), f"{page.name} links to {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
                anchors = {re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings}
                assert anchor in anchors, f"{page.name} links to {target}#{anchor}"


def test_the_pages_name_files_that_exist():
    places = "alembic|app|benchmarks|deploy|examples|neuralcb|tests|workers"
    for page in PAGES:
        for path in re.findall(rf"`((?:{places})/[\w/.]*)`", page.read_text()):
            assert (ROOT / path).exists(), f"{page.name} names {path}"


def test_the_map_of_the_code_follows_a_record_in_ten_steps():
    trail = re.findall(r"^\d+\. `(\S+)`, `([\w.]+)`", (ROOT / "docs/code.md").read_text(), re.MULTILINE)
    assert 0 < len(trail) <= 10
    for path, name in trail:
        assert re.search(rf"(def |class |\n){name.split('.')[-1]}\b", (ROOT / path).read_text()), name
