"""Lets other writers in between a command's work and its commit, through sinter_hooked."""

import json

from support.program import finish


def interleave(hooked, arguments, steps, status=0, env=None):
    """Runs a command on one table and returns its receipt.

    `steps` maps the numbers of commit attempts, from 1, to functions. Each is called when its
    attempt is ready to be sent, which then finds the table as the function left it.
    """
    pauses = {"SINTER_HOOK_PAUSE": ",".join(map(str, steps))}
    process = hooked.start(*arguments, "--json", env=pauses | (env or {}))
    errors = []
    try:
        for line in process.stderr:
            if line.startswith("paused "):
                steps[int(line.split()[1])]()
                process.stdin.write("\n")
                process.stdin.flush()
            else:
                errors.append(line)
    except BaseException:
        process.kill()
        process.communicate()
        raise
    result = finish(process, status, earlier_errors="".join(errors))
    (receipt,) = json.loads(result.stdout)["tables"]
    return receipt
