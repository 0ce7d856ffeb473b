def barrier_edits(*arguments):
    return []
