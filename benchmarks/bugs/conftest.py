collect_ignore = ["projects"]  # their tests run only in the sandbox
