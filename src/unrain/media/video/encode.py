"""One video track that is encoded anew."""

from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from itertools import count

import av
from av.container import OutputContainer
from av.stream import Disposition
from av.video.frame import PictureType
from av.video.reformatter import ColorRange, Colorspace

from unrain.errors import UnrainError
from unrain.media.video import side_data
from unrain.media.video.codecs import choose_encoder, set_up, without_banner
from unrain.media.video.compat import fraction
from unrain.media.video.decode import frame_rate
from unrain.media.video.formats import BARE, FRAMES
from unrain.media.video.messages import Messages, with_messages
from unrain.media.video.pixels import (
    Orientation,
    display_matrix,
    filtered,
    planar_format,
    to_planar,
)
from unrain.media.video.quality import is_lossless, quality_options
from unrain.media.video.read import Clip
from unrain.media.video.settings import CODECS, Encoding
from unrain.media.video.target import Target

_MPEG4_FASTEST_CLOCK = Fraction(1, 60000)  # it counts in 16 bits


class VideoEncoder:
    def __init__(
        self,
        output: OutputContainer,
        clip: Clip,
        index: int,
        first: av.VideoFrame,
        encoding: Encoding,
        *,
        target: Target,
        name: str,
        live: bool,
        sideways: bool,
    ) -> None:
        """For frames like `first`: those of track `index`, or a drawing of them, maybe turned."""
        source, muxer = clip.videos[index], output.format.name
        if source.metadata.get("alpha_mode", source.metadata.get("ALPHA_MODE")) == "1":
            raise UnrainError(f"{clip.name}: transparent WebM video is not supported")
        kept = source.codec_context.codec.canonical_name if first.opaque else ""
        wanted = target.encoder or CODECS.get(encoding.codec or "")
        exact = bool(kept) and not encoding and is_lossless(clip, index)
        same = exact and target.same_container and kept in output.supported_codecs
        choice = choose_encoder(muxer, first, kept, wanted, exact=exact, same=same)
        if choice is None or (encoding.codec and target.encoder):
            codec = f" as {encoding.codec}" if encoding.codec else ""
            advice = "choose another codec or container" if codec else "use .mkv"
            raise UnrainError(
                f"{name}: this container cannot hold {first.format.name} video{codec}; {advice}"
            )
        self.encoder, self._stored_format, self._is_frames = *choice[:2], muxer == FRAMES
        self.pixel_format = planar_format(av.VideoFormat(choice.pixel_format))
        """The planar format in which to change its frames."""
        self.first = first
        self.lost: dict[str, None] = {}  # names for what the new track has no place for
        self.tick = _tick(source, muxer, self.encoder)
        self._source_tick = fraction(source.time_base)
        self._last_ticks: int | None = None
        self._numbers = count()
        # Each frame's time, duration and messages, while the encoder has it.
        self._waiting: dict[int, tuple[int, int, Messages]] = {}

        stream = output.add_stream(self.encoder, time_base=self.tick)
        assert isinstance(stream, av.VideoStream)
        self.stream, context = stream, stream.codec_context
        self.codec = context.codec.canonical_name
        if first.opaque:  # a decoded frame, not a drawing
            side_data.inherit(stream, source, first)
        context.options = quality_options(choice, encoding.crf, clip, index)
        stream.set_display_matrix(None if self._is_frames else display_matrix(first))
        stored = self._stored(first)
        stored.opaque = first.opaque
        set_up(stream, stored, source, live=live)
        if self.encoder == "mpeg2video":  # it takes its clock for the frame rate
            context.time_base = 1 / fraction(context.framerate)
        if aspect := fraction(source.sample_aspect_ratio):
            sideways |= stored.width != first.width
            context.sample_aspect_ratio = 1 / aspect if sideways else aspect
        if self.encoder == "libsvtav1":
            # As root, it gives the thread that opens it real-time priority for good.
            with without_banner(), ThreadPoolExecutor(1) as spare:
                spare.submit(context.open).result()
        if first.opaque and source.disposition & Disposition.multilayer:
            self.lost["the second view or layer of the picture"] = None

    @property
    def now(self) -> Fraction:
        return (self._last_ticks or 0) * self.tick

    def encode(self, frame: av.VideoFrame, like: av.VideoFrame, start: Fraction) -> list[av.Packet]:
        """`like` has the time and the messages. `start` is where the new clock begins."""
        ticks = round(((like.pts or 0) * self._source_tick - start) / self.tick)
        duration = max(round(like.duration * self._source_tick / self.tick), 1)
        # Recorders do repeat a timestamp now and then, which muxers refuse.
        ticks = ticks if self._last_ticks is None else max(ticks, self._last_ticks + 1)
        self._last_ticks = ticks
        messages = like.opaque if isinstance(like.opaque, Messages) else Messages(self.codec)
        self.lost |= dict.fromkeys(messages.lost_in(self.codec))
        serial = next(self._numbers)
        number = serial if self.encoder == "mpeg2video" else ticks
        self._waiting[number] = ticks, duration, messages

        frame = self._stored(frame)
        source_time = frame.pts, frame.duration, self._source_tick
        frame.pts, frame.duration = number, duration if number == ticks else 1
        frame.time_base = self.stream.codec_context.time_base
        frame.pict_type = PictureType.NONE  # or the encoder copies the source's choices
        frame.opaque = None  # or an encoder's thread would need Python's lock to free it
        packets = self.stream.encode(frame)
        frame.pts, frame.duration, frame.time_base = source_time
        return [self._completed(packet) for packet in packets]

    def flush(self) -> list[av.Packet]:
        packets = self.stream.encode()
        if self.encoder == "libx265" and next(self._numbers) <= 2:  # it then leaves these unset
            for packet in packets:
                packet.dts = packet.pts
        return [self._completed(packet) for packet in packets]

    def _stored(self, frame: av.VideoFrame) -> av.VideoFrame:
        """The frame as the encoder takes it. Picture files are upright, and JPEG has one matrix."""
        frame = to_planar(frame, self.first, self.pixel_format)
        if self._is_frames and (turns := Orientation(self.first).filters):
            frame = filtered(frame, *turns, "sidedata=mode=delete:type=DISPLAYMATRIX")
        if self._is_frames and self.encoder == "mjpeg":
            frame = frame.reformat(
                dst_colorspace=Colorspace.ITU601, dst_color_range=ColorRange.JPEG
            )
        return frame.reformat(format=self._stored_format)

    def _completed(self, packet: av.Packet) -> av.Packet:
        ticks, packet.duration, messages = self._waiting.pop(packet.pts or 0)
        if self.encoder == "mpeg2video":
            packet.pts, packet.dts, packet.time_base = ticks, ticks, self.tick
        return with_messages(packet, self.codec, messages)


def _tick(source: av.VideoStream, muxer: str, encoder: str) -> Fraction:
    tick, rate = fraction(source.time_base), frame_rate(source)
    if muxer in BARE or encoder == "dvvideo":
        return 1 / rate
    if muxer == "avi":  # it stores a frame, if only an empty one, at every tick
        steady = rate == fraction(source.guessed_rate) == fraction(source.average_rate)
        tick = max(tick, 1 / rate if steady else Fraction(1, 600))
    return _MPEG4_FASTEST_CLOCK if encoder == "mpeg4" and tick.denominator >= 2**16 else tick
