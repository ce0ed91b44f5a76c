import pytest

from tensorflow_progress.core.direction import higher_is_better, split_name
from tensorflow_progress.core.metric_names import by_importance

RISE = """accuracy val_acc mean_reciprocal_rank pos_f1 f1_pos pos_acc f1_score auc_1 dice_coef mIoU
    metrics/mAP50-95(B) DetectionBoxes_Precision/mAP rollout/ep_rew_mean charts/episodic_return
    error_type_accuracy rank_correlation losses/explained_variance true_positives eval/rougeL
    cosine_similarity ndcg@10 r2_score cohen_kappa train_acc_top5 precision_at_recall score"""
FALL = """loss val_loss Loss/train brier_score fid_score huber val_huber dice_loss loss_iou
    reward_mae score_loss mean_squared_error binary_crossentropy cross_entropy_loss perplexity
    false_positive_rate train_acc_mean_pos mean_rank eval/wer loss_2D kl_divergence
    Loss/total_loss cost"""
NEITHER = """entropy entropy_coeff entropy_loss d_loss g_loss val_d_loss loss_D Loss/generator errD
    disc_loss train/policy_gradient_loss train/value_loss actor_loss losses/approx_kl lr
    learning_rate loss_scale vf_loss_coeff reward_std f1_threshold anomaly_score rank my_metric
    accuracy_std_dev eval/samples_per_second"""


@pytest.mark.parametrize(("names", "expected"), [(RISE, True), (FALL, False), (NEITHER, None)])
def test_a_name_gives_a_direction_only_where_it_is_no_guess(names, expected):
    assert [name for name in names.split() if higher_is_better(name) is not expected] == []


def test_a_stated_direction_wins_and_holds_for_the_twins():
    known = {"val_dice": "min", "gain": "max"}
    names = ["dice", "val_dice", "val_gain", "gain_2"]
    assert [higher_is_better(name, known) for name in names] == [False, False, True, None]


def test_twins_share_a_base():
    assert split_name("train/acc") == ("train", "accuracy")
    assert split_name("val_accuracy_epoch") == ("validation", "accuracy")
    assert split_name("std_dev") == ("train", "stddev")


@pytest.mark.parametrize(
    ("first", "others"),
    [
        (
            ["Loss/total_loss", "DetectionBoxes_Precision/mAP"],
            "Loss/localization_loss Loss/normalized_total_loss DetectionBoxes_Recall/AR@1 "
            "DetectionBoxes_Precision/mAP@.50IOU learning_rate",
        ),
        (
            ["train/box_loss", "val/box_loss", "metrics/mAP50(B)"],
            "metrics/recall(B) metrics/precision(B) train/cls_loss lr/pg0",
        ),
        (["a/total_loss", "a/reward_mean"], "a/reward_max a/reward_min a/vf_loss a/entropy_coeff"),
    ],
)
def test_the_total_loss_and_the_main_score_come_first(first, others):
    assert by_importance(others.split() + first[::-1])[: len(first)] == first
