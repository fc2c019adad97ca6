"""A message's files: stored as attachments, or transcribed, or explained to their sender.

The transaction that takes a step notes it on the inbox row, so a retry counts, stores and charges nothing twice.
"""

from collections.abc import Callable
from typing import Any

import msgspec

from agents.errors import Invalid, Refusal, Unavailable
from agents.files.reader import MAX_FILE_BYTES, read_file, require_size
from agents.process import database
from agents.process.queue import Job
from agents.providers.ledger import Ledger
from channels_app.platforms import voice
from channels_app.platforms.adapter import Adapter, PlatformError, RemoteFile
from channels_app.platforms.links import describe, note_error
from channels_app.platforms.models import Inbound
from channels_app.platforms.routing import Route
from sessions_app.attachments.uploads import MAX_PER_MESSAGE, count_upload, keep_upload, permit_upload
from sessions_app.conversations import agent_disabled

DOWNLOAD_ATTEMPTS = 3  # after which the sender's words should wait no longer


class Taken(msgspec.Struct):
    """What became of one file."""

    counted: bool = False
    attachment_id: str = ""
    transcript: str = ""
    problem: str = ""  # for the sender


async def take_files(job: Job, row: Inbound, route: Route, adapter: Adapter) -> list[Taken]:
    """Only for a sender who may talk to the agent."""
    files = route.message.files
    if files and not route.rule.agent.enabled:
        raise agent_disabled()
    taken = [await _Taking(job, row, route, adapter, index).run() for index in range(len(files[:MAX_PER_MESSAGE]))]
    if len(files) > MAX_PER_MESSAGE:
        taken.append(Taken(problem=f"I read only the first {MAX_PER_MESSAGE} files of a message. Send the rest again."))
    return taken


class _Taking:
    def __init__(self, job: Job, row: Inbound, route: Route, adapter: Adapter, index: int) -> None:
        self._job, self._row, self._route, self._adapter = job, row, route, adapter
        self._file: RemoteFile = route.message.files[index]
        self._stored: dict[str, Any] = row.message or {}
        self._key = f"taken {index}"
        self._taken = msgspec.convert(self._stored.get(self._key, {}), Taken)
        self._ledger = Ledger(route.rule.agent_id, end_user=route.asker.participant)

    async def run(self) -> Taken:
        if not (self._taken.attachment_id or self._taken.transcript or self._taken.problem):
            try:
                if self._file.size:
                    require_size(self._file.size, self._file.name)
                await (self._transcribe() if self._file.voice else self._attach())
            except Unavailable:
                raise
            except Refusal as refusal:
                problem = " ".join(refusal.fields.values()) or refusal.message
                named = problem if self._file.name in problem else f"I could not use {self._file.name}. {problem}"
                await self._step(lambda: Taken(problem=named))
        return self._taken

    async def _attach(self) -> None:
        upload = await database.read(permit_upload, self._route.asker, self._route.rule.agent_id, self._file.name)
        data = await self._download()

        def count() -> Taken:
            count_upload(upload, len(data))
            return Taken(counted=True)

        if not self._taken.counted:
            await self._step(count)
        content = await read_file(data, upload.name)
        await self._step(lambda: Taken(attachment_id=keep_upload(upload, data, content).id))

    async def _transcribe(self) -> None:
        model = await database.write(voice.permitted_model, self._route.rule.agent, self._route.asker.participant)
        text = await voice.words_in(
            await self._download(), self._file.name, model, self._ledger, self._route.rule.agent
        )
        await self._step(lambda: Taken(transcript=text))

    async def _download(self) -> bytes:
        try:
            data = await self._adapter.download(self._file, limit=MAX_FILE_BYTES)
        except PlatformError as error:
            if error.outcome != "refused" and self._row.failures + 1 < DOWNLOAD_ATTEMPTS:
                raise
            await database.write(note_error, self._row.connection_id, describe(error))
            raise Invalid(f"I could not download {self._file.name}. Please send it again.") from None
        require_size(len(data), self._file.name)
        return data

    async def _step(self, work: Callable[[], Taken]) -> None:
        def work_and_note() -> None:
            self._taken = work()
            voice.pay(self._route.rule.agent_id, self._ledger)
            self._stored[self._key] = msgspec.to_builtins(self._taken)
            self._job.save(message=self._stored)

        await database.write(work_and_note)
