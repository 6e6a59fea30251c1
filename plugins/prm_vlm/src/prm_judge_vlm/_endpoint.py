"""Ask the model about some frames."""

import attrs

from prm_judge_chat.client import ChatClient, ServerError
from prm_judge_vlm._options import KEY_VARIABLE, VlmOptions
from prm_judge_vlm._prompt import Part
from prm_judge_vlm._replies import Miss, response_format

_REMEDIES = {
    400: "Try a lower --vlm-max-images, or --no-vlm-schema.",
    401: f"Put its key in {KEY_VARIABLE}, or name another variable with --vlm-key-env.",
}


@attrs.frozen
class Reply:
    text: str = ""
    miss: Miss | None = None
    """Set if the reply as a whole is unusable, or none came."""
    usage: dict[str, int] = attrs.Factory(dict)
    model: str | None = None


class Endpoint:
    def __init__(self, options: VlmOptions, key: str) -> None:
        self._options = options
        self._client = ChatClient(
            url=options.base_url or "",
            key=key,
            timeout=options.vlm_timeout,
            retries=options.vlm_retries,
            flag="--vlm",
            remedies=_REMEDIES,
        )

    def ask(self, message: list[Part], ids: list[int]) -> Reply:
        options = self._options
        try:
            completion = self._client.complete(
                model=options.vlm_model,
                messages=[{"role": "user", "content": message}],
                response_format=response_format(ids) if options.vlm_schema else None,
                temperature=options.vlm_temperature,
                max_tokens=options.vlm_max_tokens,
            )
        except ServerError as error:
            return Reply(miss=Miss(str(error), retryable=True))
        miss = None
        if completion.is_refusal:
            miss = Miss("The model refused to answer.")
        elif completion.is_cut:
            miss = Miss("The reply was cut off. Raise --vlm-max-tokens or lower --vlm-max-images.")
        return Reply(completion.text, miss, completion.usage, completion.model)

    def close(self) -> None:
        self._client.close()
