"""Made-up snapshots of a script, before and after a restart."""

from harness.core.judge.comparison import compare
from harness.core.judge.snapshots import Restart, Snapshot, Value

#: The progress at each snapshot of a life, but for the `later` ones. The save is the last but two.
AGES = [0, *(round(10 * 1.15**n) for n in range(30))]
SAVED, LATER, SECOND_LIFE = AGES[-3], 1, 10_000
UNSET = Value("unset", [])


def unseeded(age, second):
    return Value("generator", [age + 7000 * second, second])


def restart_of(resets=0, sample="sample", saved_itself=True, **variables):
    """Each variable is a function of its life's age, and of whether that life is the second."""
    variables = {"rng": unseeded, **variables}

    def snapshot(age, second, moment, **more):
        made = {name.replace("__", "."): make(age, second) for name, make in variables.items()}
        values = {name: value for name, value in made.items() if value}
        return Snapshot(age + SECOND_LIFE * second, moment, values, resets, **more)

    def life(second):
        for age in AGES:
            moment = {0: "start", SAVED: "save"}.get(age, sample)
            yield snapshot(age, second, moment, number=age, saved_itself=saved_itself)
            yield snapshot(age + LATER, second, "later", number=-1, follows=age)

    old = list(life(False))
    return Restart(old, list(life(True)), next(each for each in old if each.moment == "save"))


def suspects(**variables):
    return list(compare(restart_of(weights=kept, **variables)).suspects)


def number(value, within=""):
    return Value("number", [value], within)


def size(value):
    return Value("size", [value])


def array(value, within=""):
    return Value("array", [value, 2 * value], within)


def lost(age, second):
    return number(age)


def kept(age, second):
    return array(age + SAVED * second)


def restored(age, second):
    return Value("generator", [age + SAVED * second, 0])


def integer(value, within=""):
    return Value("integer", [value], within)
