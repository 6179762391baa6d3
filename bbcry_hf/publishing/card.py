"""The model card, written from a checkpoint's own evidence so that no figure is typed twice."""

from huggingface_hub import EvalResult, ModelCardData

from ..reporting.rendering import render
from ..reporting.results import result_tables
from ..reporting.tables import markdown_text
from ..reporting.wording import DISCLAIMER, is_clinical
from ..runtime.checkpoint import SHIPPED, Checkpoint
from ..runtime.evidence import Evidence

TASK = "audio-classification"
SHIPPED_LICENCE = "cc-by-sa-4.0"


def model_card(checkpoint: Checkpoint, repo_id: str, licence: str | None = None) -> str:
    config, evidence, name = checkpoint.config, checkpoint.evidence, repo_id.rpartition("/")[2]
    shipped = checkpoint.is_shipped
    has_detector = bool(config.get("detector_config"))
    credits = evidence.credits if evidence else []
    share_alike = shipped or has_detector or any("BY-SA" in credit for credit in credits)
    metadata = ModelCardData(
        pipeline_tag=TASK,
        library_name="transformers",
        license=licence or config.get("license") or (SHIPPED_LICENCE if share_alike else "unknown"),
        base_model=evidence.base_model if evidence else None,
        tags=["audio", "infant-cry", "bbcry", "onnx"],
        model_name=name,
        eval_results=evaluation_results(evidence) or None,
    )
    body = render(
        "model_card.md",
        name=name,
        repo_id=repo_id,
        labels=[markdown_text(label) for label in checkpoint.labels],
        reasons=checkpoint.reasons,
        clinical=[markdown_text(reason) for reason in checkpoint.reasons if is_clinical(reason)],
        architecture=architecture(checkpoint),
        shipped=shipped,
        shipped_credits=(SHIPPED / "CREDITS.md").read_text(encoding="utf-8").partition("\n\n")[2].strip(),
        has_detector=has_detector,
        threshold=config["cry_threshold"],
        proven=checkpoint.reasons_proven,
        evidence=evidence,
        corpus=markdown_text(evidence.corpus if evidence else ""),
        credits=[markdown_text(credit) for credit in credits],
        tables=result_tables(evidence) if evidence else [],
        disclaimer=DISCLAIMER,
    )
    return f"---\n{metadata.to_yaml()}\n---\n\n{body}"


def architecture(checkpoint: Checkpoint) -> str:
    config, evidence = checkpoint.config, checkpoint.evidence
    teachers = dict.fromkeys(filter(None, (evidence.base_model, evidence.teacher_name))) if evidence else {}
    front_end = "a log-mel front end" if config["front_end"] == "log_mel" else "wav2vec2's convolutions"
    size = f", and {evidence.parameters / 1e6:.2f} M parameters" if evidence else ""
    taught = f" It was distilled from {', and then from '.join(map(markdown_text, teachers))}." if teachers else ""
    context = " A second network hears doubtful windows with the 3 s before them." if checkpoint.has_context else ""
    return f"It has {front_end}, {config['num_hidden_layers']} transformer layer(s){size}.{taught}{context}"


def evaluation_results(evidence: Evidence | None) -> list[EvalResult]:
    if not evidence:
        return []
    reasons = evidence.reasons
    figures = {
        "Cry against no cry, AUC": ("roc_auc", evidence.detection.auc),
        "Cries found at 1% false positives": ("recall", evidence.detection.found_at_1_percent),
        "Reasons, AUC": ("roc_auc", reasons.auc if reasons else None),
        "Reasons, macro-F1": ("f1", reasons.macro_f1 if reasons else None),
    }
    split = "random split, LEAKY" if evidence.leaky else "unseen groups"
    return [
        EvalResult(
            TASK,
            "custom",
            f"{evidence.corpus} ({split})",
            kind,
            round(figure.value, 4),
            dataset_split="test",
            metric_name=name,
        )
        for name, (kind, figure) in figures.items()
        if figure
    ]
