import pytest
from hypothesis import given
from hypothesis import strategies as st

import cl
from cl import metrics
from cl.analysis.stats import interval, pooled

MATRIX = [[90], [70, 80], [60, 84, 75]]


def test_a_worked_example():
    assert metrics.average_accuracy(MATRIX) == 73
    assert metrics.learning_accuracy(MATRIX) == pytest.approx(245 / 3)
    assert metrics.forgetting(MATRIX) == 13
    assert metrics.forgetting(MATRIX, survey=True) == pytest.approx(26 / 3)
    assert metrics.backward_transfer(MATRIX) == -13


def test_joint_and_a_single_task_have_no_forgetting():
    assert metrics.forgetting([None, [50, 70]]) is None
    assert metrics.forgetting([[50]]) is None
    assert metrics.average_accuracy([None, [50, 70]]) == 60


@given(st.lists(st.floats(0, 100), min_size=10, max_size=10))
def test_accuracy_and_the_surveys_forgetting_add_up_to_the_diagonal(a):
    matrix = [a[:1], a[1:3], a[3:6], a[6:]]
    fall = metrics.forgetting(matrix, survey=True)
    total = metrics.average_accuracy(matrix) + fall
    assert total == pytest.approx(metrics.learning_accuracy(matrix), abs=1e-9)


def test_an_interval_uses_students_t():
    assert interval([1, 2, 3]) == pytest.approx((2, 4.303 / 3**0.5), abs=1e-3)
    assert interval([5]) == (5, None)


def test_a_pooled_deviation_weighs_groups_by_their_freedom():
    # The squares about each group's own mean are 2, 8 and 0.
    groups = [[1, 2, 3], [10, 14], [50]]
    assert pooled(groups) == pytest.approx(((10 / 3) ** 0.5, 3))
    assert pooled([[1], [2]]) is None


def test_the_fields_metrics_weigh_images_and_not_tasks():
    record = {"accuracy": [[80], [10, 90]], "test_sizes": [500, 100]}
    result = cl.Result(record)
    assert result.average_accuracy == 50
    assert result.overall_accuracy == pytest.approx(100 * (50 + 90) / 600)
    assert result.incremental_accuracy == pytest.approx((80 + 70 / 3) / 2)
    assert cl.Result({"accuracy": [[80]]}).overall_accuracy is None


def test_a_records_last_tests_agree_with_the_predictions():
    from sklearn.metrics import confusion_matrix

    result = cl.run("split-mnist-5k", "finetuning", scenario="class", tasks=3)
    test = cl.load_benchmark("split-mnist-5k", tasks=3).test
    truth = [
        y + 2 * n for n, split in enumerate(test) for y in split.y.tolist()
    ]
    guesses = [g for split in test for g in result.learner.predict(split.x)]
    counts = confusion_matrix(truth, guesses)
    assert result.record["confusion"] == counts.tolist()
    assert result.overall_accuracy == pytest.approx(
        100 * counts.trace() / len(truth)
    )
    assert result.record["class_names"] == [[0, 1], [2, 3], [4, 5]]
    for task, split in enumerate(test):
        x = split.x.to(result.model.mean.device) / 255
        own = result.model(x, task)[:, 2 * task : 2 * task + 2].argmax(1).cpu()
        given = result.record["task_given_accuracy"][task]
        right = int((own == split.y).sum())
        assert given == pytest.approx(100 * right / len(own), abs=1e-3)
    shown = cl.plots.confusion(result).axes[0].images[0].get_array()
    assert shown[0, 4] == pytest.approx(100 * counts[0, 4] / counts[0].sum())
