import pytest

from rasa_audio_intent.audio.analysis import ClipAnalysis


@pytest.fixture
def tree(recognizer, synthesize_clip):
    return recognizer.get_token_tree(
        ClipAnalysis(synthesize_clip("Hi, my name is Ann and I would like to pay a bill."))
    )


@pytest.mark.parametrize(
    ("first_text", "second_text", "is_shared"),
    [
        (" Hi, my", " hi my", True),
        (" My name is Ann and I would", " My name is Anna and I would", True),
        (" My name is Ann and I", " My name is Anna and I", False),
        (" I would like", " I would not like", False),
        (" It is five five five", " It is five five five five", False),
        (" M S S I S S I", " M I S S I S S I", False),
        (" No way no way no way", " No way no way no way no way", False),
        (" I would like", " Hi, my name is Ann and I would like", False),
    ],
)
def test_only_converged_paths_share_a_node(recognizer, tree, first_text, second_text, is_shared):
    paths = [recognizer.encode_text(text) for text in (first_text, second_text)]
    tree.expand_paths(paths)
    assert (tree.get_next_log_probs(paths[0]) is tree.get_next_log_probs(paths[1])) == is_shared


def test_rejected_draft_is_not_shared(recognizer, tree):
    draft, path = (recognizer.encode_text(f" My name is {name} and I would") for name in ("Bob", "Ann"))
    tree.expand_paths([draft])
    tree.expand_paths([path])
    assert tree.get_next_log_probs(draft) is not tree.get_next_log_probs(path)
