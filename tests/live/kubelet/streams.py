"""What the API server asks of a kubelet: logs, and port forwarding over a WebSocket."""

import asyncio
import contextlib
import struct

from aiohttp import WSMsgType, web

DATA, ERROR = b"\0", b"\1"


def application(node):
    async def log(request):
        pod = node.find(**request.match_info)
        container = next(it for it in pod.inits + pod.containers if it.name == request.match_info["container"])
        path = container.log(request.query.get("previous") == "true")
        lines = path.read_bytes().splitlines(keepends=True) if path.exists() else []
        return web.Response(body=b"".join(lines[-int(request.query.get("tailLines", 0)) :]))

    async def port_forward(request):
        pod, port = node.find(**request.match_info), int(request.query["port"])
        socket = web.WebSocketResponse(protocols=["v4.channel.k8s.io"], max_msg_size=0, compress=False)
        await socket.prepare(request)
        for channel in (DATA, ERROR):
            await socket.send_bytes(channel + struct.pack("<H", port))
        try:
            reader, writer = await asyncio.open_connection(pod.sandbox.address, port)
        except OSError as error:
            await socket.send_bytes(ERROR + f"error forwarding port {port} to pod {pod.name}: {error}".encode())
            await socket.close()
            return socket
        answering = asyncio.create_task(answer(reader, socket))
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            async for message in socket:
                if message.type == WSMsgType.BINARY and message.data.startswith(DATA):
                    writer.write(message.data[1:])
                    await writer.drain()
        answering.cancel()
        return socket

    app = web.Application()
    app.router.add_get("/containerLogs/{namespace}/{name}/{container}", log)
    app.router.add_get("/portForward/{namespace}/{name}", port_forward)
    return app


async def answer(reader, socket):
    with contextlib.suppress(ConnectionError):
        while data := await reader.read(32 << 10):
            await socket.send_bytes(DATA + data)
    await socket.close()
