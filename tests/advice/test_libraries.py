"""The remedies for libraries that save for the script, each pasted into one that has the fault."""

import importlib.util
import sys

import pytest

TORN = "kill:on=save,at=3,offset=1kB"
KILLED = "kill:target=driver,at=10,after=save"

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="they are tested on Linux alone")


def needs(package):
    return pytest.mark.skipif(not importlib.util.find_spec(package), reason=f"no {package} here")


@pytest.mark.trainers
@needs("transformers")
class TestTrainer:
    def test_it_passes_over_an_unfinished_folder_and_saves_on_notice(self, script):
        broken = script("hugging_face")

        broken.is_mended(TORN, f"{broken.line_of('trainer.train')} (by transformers)", "pass over")
        broken.is_mended("preempt:at=30", "SaveOnNotice")

    def test_it_resumes_and_keeps_its_optimizer(self, script):
        resuming = 'resume_from_checkpoint=any(Path("out").glob("checkpoint-*"))'
        broken = script("hugging_face", {resuming: "", "use_cpu": "save_only_model=True, use_cpu"})

        [remedy] = broken.check(KILLED).remedies
        broken.paste(remedy["text"])

        broken.is_mended(KILLED, "save_only_model")


@pytest.mark.trainers
@needs("lightning")
def test_lightning_resumes_and_saves_on_notice(script):
    broken = script("with_lightning")

    broken.is_mended(KILLED, f"{broken.line_of('trainer.fit')} (by lightning)", 'ckpt_path="last"')
    broken.is_mended("preempt:at=45", "received_sigterm")


@pytest.mark.trainers
@needs("lightning")
def test_lightning_renames_on_the_same_disk(script):
    # As where the temporary folder is on another disk.
    copying = "import shutil\nimport time\n\nshutil.move = shutil.copyfile\n"
    broken = script("with_lightning", {"import time\n": copying})
    broken.paste(broken.check(KILLED).remedies[0]["text"])

    broken.is_mended("kill:on=save,at=3,offset=1kB,path=last.ckpt", "WholeCheckpointIO")


@pytest.mark.libraries
@needs("optax")
def test_a_pickled_jax_script_keeps_its_optimizer(script):
    script("with_optax").is_mended(KILLED, 'state["moments"] = moments')


@pytest.mark.libraries
@needs("optax")
def test_a_value_that_only_passes_through_a_compiled_update_is_proved(script):
    changes = {
        "update(weights, moments):": "update(weights, moments, rate):",
        "change), moments": "change * rate), moments, rate * 0.99",
        "moments = update(weights, moments)": "moments, rate = update(weights, moments, rate)",
        "weights = jnp.zeros(400)": "weights, rate = jnp.zeros(400), jnp.ones(())",
        'weights = saved["weights"]': "weights, moments = saved",
        '{"weights": weights}': "(weights, moments)",
    }

    result = script("with_optax", changes).check(KILLED)

    assert [(each["name"], each["proved"]) for each in result.lost] == [("rate", True)]


@pytest.mark.libraries
@needs("orbax")
class TestOrbax:
    def test_a_manager_resumes_and_saves_on_notice(self, script):
        broken = script("with_orbax")

        broken.is_mended("kill:target=driver,at=40,after=save", "(by orbax)", "latest_step")
        broken.is_mended("preempt:at=90", "wait_until_finished")

    def test_force_removes_the_old_one_first(self, script):
        saver = "ocp.StandardCheckpointer()\nif FOLDER.exists():\n"
        saver += "    state = saver.restore(FOLDER, state)"
        saving = "step, args=ocp.args.StandardSave(state)"
        changes = {"ocp.CheckpointManager(FOLDER)": saver, saving: "FOLDER, state, force=True"}

        script("with_orbax", changes).is_mended("kill:on=save,at=2,offset=100", "force=True")
