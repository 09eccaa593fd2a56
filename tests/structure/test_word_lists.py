import subprocess
import sys

SCRIPT = """
import pyarrow as pa
import ground

people = "Barbara Dorothy Margaret Patricia Susan Linda Karen Nancy Betty Helen Sandra Donna"
people += " Carol Ruth Sharon Laura Sarah Kimberly Deborah Cynthia"
print(ground.audit(pa.table({"person": people.split()})).structures["person"])
"""


def test_a_names_module_beside_the_users_script_does_not_break_an_audit(tmp_path):
    (tmp_path / "names.py").write_text("TEAM = ['Ann', 'Bob']")
    (tmp_path / "script.py").write_text(SCRIPT)

    ran = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True)

    assert (ran.returncode, ran.stdout.strip()) == (0, "Name"), ran.stderr
