def run(command):
    return "run", {"command": command}


def edit(path, old, new):
    return "edit", {"path": path, "old": old, "new": new}


def read(path, **more):
    return "read", {"path": path, **more}


def changed(progress):
    return sorted(each.path for each in progress.submission.files)
