"""A second module of the user's, in which `sharing_envs` keep state."""

resets = 0


def _counter():
    count = 0

    def bump():
        nonlocal count
        count += 1
        return count

    return bump


bump = _counter()
