"""A Jupyter kernel client that never waits indefinitely for an idle kernel, and puts no timeout on a busy one."""

from contextlib import suppress
from queue import Empty
from typing import Any

from jupyter_client.asynchronous.client import AsyncKernelClient
from jupyter_client.channels import AsyncZMQSocketChannel
from jupyter_client.manager import AsyncKernelManager
from traitlets import Type

POLL_SECONDS = 2.0


class LostReplyError(RuntimeError):
    """The kernel is idle, but has not replied to a cell's execute request."""


class PollingShellChannel(AsyncZMQSocketChannel):
    """A shell channel on which a wait without a timeout polls the socket every POLL_SECONDS.

    nbclient answers an Output widget by sending on this socket while it awaits the cell's reply. That synchronous send
    can consume ZeroMQ's edge-triggered read event, after which a single poll never reports the reply.
    """

    async def get_msg(self, timeout: float | None = None) -> dict[str, Any]:  # type: ignore[override]
        if timeout is not None:
            return await super().get_msg(timeout)
        with suppress(Empty):
            return await super().get_msg(POLL_SECONDS)
        # A kernel handles shell requests in order, so it replies to this probe only after the running cell.
        probe = self.session.msg("kernel_info_request")
        self.send(probe)
        while True:
            with suppress(Empty):
                message = await super().get_msg(POLL_SECONDS)
                if message["parent_header"].get("msg_id") == probe["header"]["msg_id"]:
                    raise LostReplyError("The kernel is idle, but sent no reply to the last cell.")
                return message


class PollingKernelClient(AsyncKernelClient):
    shell_channel_class = Type(PollingShellChannel)


class PollingKernelManager(AsyncKernelManager):
    client_factory = Type(PollingKernelClient)
