"""One model at one server. It asks once, apart from putting a request in a form that the server takes."""

import asyncio
import re
import warnings
from collections.abc import Set
from dataclasses import replace
from datetime import date
from functools import cached_property

import structlog
from pydantic_ai.exceptions import DeprecatedModelWarning, UnsupportedSettingWarning
from pydantic_ai.messages import (
    ModelResponse,
)
from pydantic_ai.models import Model

from turnout.core.addresses import require_public
from turnout.core.errors import Refused, TurnoutError, Unavailable
from turnout.llm.calls import Call
from turnout.llm.errors import ImagesRefused, PromptTooLong
from turnout.llm.messages import Completion
from turnout.llm.prices import Tokens
from turnout.llm.vendors import Endpoint
from turnout.llm.wire import failures, quirks, replies
from turnout.llm.wire.exchange import Exchange, ListenerFailed
from turnout.llm.wire.failures import Rejected
from turnout.llm.wire.http import http_client
from turnout.llm.wire.prompts import Prompt
from turnout.llm.wire.quirks import Quirk
from turnout.llm.wire.sdks import model_for
from turnout.llm.wire.shutdowns import openai_shutdowns

_CAP_REACHED = "max_tokens or model output limit was reached"
_ABOUT_IMAGES = re.compile(r"image|vision|multi.?modal|content", re.IGNORECASE)

log = structlog.get_logger(__name__)

warnings.simplefilter("ignore", DeprecatedModelWarning)  # `doctor` says so
warnings.simplefilter("ignore", UnsupportedSettingWarning)


class Client:
    """Costly to make, and it learns its server's quirks, so keep it."""

    def __init__(self, endpoint: Endpoint, idle_seconds: float) -> None:
        self.endpoint = endpoint
        self.why_no_tools: str | None = None
        self._idle_seconds = idle_seconds
        self._http = http_client(endpoint, idle_seconds)
        self._model = model_for(endpoint, self._http)
        self._quirks = {Quirk.NO_TOOLS} if endpoint.tool_protocol == "text" else set()
        self._reply_cap: int | None = None

        profile = self._model.profile
        self.context_tokens: int | None = profile.get("context_window")
        self.sees_images: bool = profile.get("supports_image_input", True)
        self.can_reason = bool(self.context_tokens and profile.get("supports_thinking"))
        ending = profile.get("deprecation")
        self.ends_on: date | None = (
            ending.retirement_date if ending else openai_shutdowns().get(endpoint.name)
        )

    async def ask(self, call: Call, bills: list[tuple[str, Tokens]]) -> Completion:
        """Whatever the server will charge for is added to `bills`, however the call ends."""
        if not self.endpoint.allow_private:
            await asyncio.to_thread(require_public, self.endpoint.base_url)
        assumed, reasons = set(self._quirks), dict[Quirk, str]()
        while True:
            call = replace(call, max_tokens=min(call.max_tokens, self._reply_cap or call.max_tokens))
            try:
                completion = await self._ask(call, assumed, bills)
                break
            except Rejected as refusal:
                if cap := quirks.reply_cap_in(refusal.words, call.max_tokens):
                    self._reply_cap = cap
                    continue
                quirk = self._explanation(refusal, call, assumed)
                assumed.add(quirk)
                reasons[quirk] = str(refusal)
        for quirk, reason in reasons.items():
            log.warning("The model took a request only in another form", form=quirk.name, because=reason)
            self.why_no_tools = reason if quirk in quirks.AS_TEXT else self.why_no_tools
        self._quirks |= assumed - quirks.FOR_ONE_CALL
        return completion

    async def close(self) -> None:
        await self._http.aclose()

    def _explanation(self, refusal: Rejected, call: Call, assumed: Set[Quirk]) -> Quirk:
        """The next server quirk to work around. With none left, the error is raised."""
        has_images = any(each.images for each in call.messages)
        likely = quirks.named_in(refusal.words, self.endpoint, call)
        if refusal.status not in (400, 422, 500):
            likely = [each for each in likely if each is Quirk.RESPONSES_ONLY]
        if not set(likely) - assumed and has_images and _ABOUT_IMAGES.search(refusal.words):
            raise ImagesRefused(str(refusal)) from None
        if refusal.status in (400, 422):
            likely += quirks.last_resorts(self.endpoint, call)
        if Quirk.NO_TOOLS in assumed:
            likely = [each for each in likely if each not in quirks.AS_TEXT]
        for quirk in likely:
            if quirk not in assumed:
                return quirk
        if refusal.status == 500:
            raise Unavailable(str(refusal))
        raise (ImagesRefused if has_images and refusal.status in (400, 415, 422) else Refused)(str(refusal))

    @cached_property
    def _through_responses(self) -> Model:
        return model_for(replace(self.endpoint, vendor="openai"), self._http)

    async def _ask(self, call: Call, assumed: Set[Quirk], bills: list[tuple[str, Tokens]]) -> Completion:
        model = self._through_responses if Quirk.RESPONSES_ONLY in assumed else self._model
        prompt = Prompt(call, self.endpoint, model, assumed)
        may_hold_markup = self.endpoint.may_be_local or not prompt.has_native_tools
        exchange = Exchange(model, prompt, call, self._idle_seconds, may_hold_markup)
        is_billed = True
        try:
            await (exchange.whole() if call.schema or Quirk.NO_STREAM in assumed else exchange.streamed())
        except ListenerFailed as failed:
            raise failed.error from None
        except Exception as error:
            is_billed = exchange.has_begun or isinstance(error, TimeoutError)
            failure = self._failure(error)
            if not (isinstance(failure, Rejected) and _CAP_REACHED in failure.words):
                raise failure from None  # the library's errors can quote the key
            exchange.ended, is_billed = ModelResponse([], finish_reason="length"), True
        finally:
            response = exchange.response
            if is_billed:
                bills.append((response.model_name or "", replies.tokens_of(response, call)))
        self._require_usable(response, prompt, exchange)
        return replies.completion_of(response, call, may_hold_markup=may_hold_markup)

    def _failure(self, error: Exception) -> TurnoutError:
        if isinstance(error, TimeoutError):
            return failures.silence(self._idle_seconds)
        return failures.translate(error, self.endpoint, self._idle_seconds)

    def _require_usable(self, response: ModelResponse, prompt: Prompt, exchange: Exchange) -> None:
        exchange.require_fit(replies.size_of(response))
        if not replies.has_credible_counts(response):
            raise Refused("The model server reported an impossible number of tokens.")
        if response.finish_reason == "content_filter" and not (response.provider_details or {}).get(
            "refusal"
        ):
            raise Refused("The model server's content filter stopped the reply.")
        if response.finish_reason == "error" or not (response.finish_reason or exchange.is_whole):
            raise failures.broken_off()
        if self.endpoint.may_be_local and replies.lost_the_start(response, prompt.messages):
            raise PromptTooLong(
                f"The model server dropped the start of the prompt, and read only "
                f"{response.usage.input_tokens:,} tokens. Give it a larger context window "
                "(for Ollama, OLLAMA_CONTEXT_LENGTH), and set TURNOUT_CONTEXT_TOKENS to match."
            )
