import asyncio
from contextlib import asynccontextmanager

from aiohttp import web

from cli.runtime.ports import LOOPBACK
from turnout.core.errors import Conflict


@asynccontextmanager
async def listening(port, path, answer=""):
    """A queue of the requests to `path`, each with its body."""
    heard = asyncio.Queue()

    async def hear(request):
        heard.put_nowait((request, await request.read()))
        return web.Response(text=answer)

    app = web.Application()
    app.router.add_route("*", path, hear)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, LOOPBACK, port).start()
        except OSError:
            raise Conflict(f"Cannot listen on port {port}. Set TURNOUT_LIVE_PORT to another.") from None
        yield heard
    finally:
        await runner.cleanup()
