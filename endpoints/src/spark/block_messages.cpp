#include "spark/block_messages.hpp"

#include <baton/transport/spark_encoding.hpp>

#include <array>
#include <tuple>

namespace baton::spark {
namespace {

constexpr auto kMessageNames = std::to_array<std::string_view>(
    {"OpenBlocks", "UploadBlock", "RegisterExecutor", "StreamHandle", "UploadBlockStream", "RemoveBlocks",
     "BlocksRemoved", "FetchShuffleBlocks", "GetLocalDirsForExecutors", "LocalDirsForExecutors", "DiagnoseCorruption",
     "CorruptionCause"});
static_assert(kMessageNames.size() == std::variant_size_v<BlockMessage>);

// The fields of each message, in their order on the wire.
auto fieldsOf(OpenBlocks& m) { return std::tie(m.appId, m.execId, m.blockIds); }
auto fieldsOf(UploadBlock& m) { return std::tie(m.appId, m.execId, m.blockId, m.metadata, m.data); }
auto fieldsOf(RegisterExecutor& m) {
  return std::tie(m.appId, m.execId, m.localDirs, m.subDirsPerLocalDir, m.shuffleManager);
}
auto fieldsOf(StreamHandle& m) { return std::tie(m.streamId, m.numChunks); }
auto fieldsOf(UploadBlockStream& m) { return std::tie(m.blockId, m.metadata); }
auto fieldsOf(RemoveBlocks& m) { return std::tie(m.appId, m.execId, m.blockIds); }
auto fieldsOf(BlocksRemoved& m) { return std::tie(m.numRemoved); }
auto fieldsOf(FetchShuffleBlocks& m) {
  return std::tie(m.appId, m.execId, m.shuffleId, m.mapIds, m.reduceIds, m.batch);
}
auto fieldsOf(GetLocalDirsForExecutors& m) { return std::tie(m.appId, m.execIds); }
auto fieldsOf(LocalDirsForExecutors& m) { return std::tie(m.execIds, m.dirCounts, m.dirs); }
auto fieldsOf(DiagnoseCorruption& m) {
  return std::tie(m.appId, m.execId, m.shuffleId, m.mapId, m.reduceId, m.checksum, m.algorithm);
}
auto fieldsOf(CorruptionCause& m) { return std::tie(m.cause); }

struct FieldWriter {
  void write(bool value) { out.u8(value ? 1 : 0); }
  void write(Cause value) { out.u8(static_cast<std::uint8_t>(value)); }
  void write(std::int32_t value) { out.i32(value); }
  void write(std::int64_t value) { out.i64(value); }
  void write(const std::string& value) { out.bytes(value); }
  void write(const Buffer& value) { out.bytes(value.view()); }
  template <class T>
  void write(const std::vector<T>& values) {
    out.count(values.size());
    for (const T& value : values) write(value);
  }

  SparkWriter out;
};

class FieldReader {
 public:
  explicit FieldReader(const Buffer& bytes) : bytes_(bytes), in_(bytes.view().substr(1)) {}

  void read(bool& value) { value = in_.u8() != 0; }
  void read(Cause& value) { value = static_cast<Cause>(in_.u8()); }
  void read(std::int32_t& value) { value = in_.i32(); }
  void read(std::int64_t& value) { value = in_.i64(); }
  void read(std::string& value) { value = in_.bytes(); }
  void read(Buffer& value) {
    const std::size_t size = in_.bytes().size();
    value = bytes_.slice(bytes_.size() - in_.rest().size() - size, size);
  }
  template <class T>
  void read(std::vector<T>& values) {
    const std::size_t count = in_.count(sizeof(std::int32_t));
    // Partitions come in many rows, so their limit is on the sum.
    if constexpr (std::is_same_v<T, std::int32_t>) numbers_ += count;
    if (count > kMaxElements || numbers_ > kMaxElements) {
      throw Error(ErrorCode::tooLarge, "it lists more than " + std::to_string(kMaxElements) + " items");
    }
    values.resize(count);
    for (T& value : values) read(value);
  }

 private:
  const Buffer& bytes_;
  SparkReader in_;
  std::size_t numbers_ = 0;
};

/// Says what a body is that starts with `id` and is no BlockMessage.
Error unsupportedMessage(std::uint8_t id) {
  constexpr std::uint8_t kSasl = 0xEA;
  constexpr std::uint8_t kAesAuthentication = 0xFB;
  if (id == kSasl || id == kAesAuthentication) {
    return {ErrorCode::badMessage, "this server expects no spark.authenticate handshake: see its sparkAuth setting"};
  }
  if ((id >= 12 && id <= 15) || id == 18 || id == 19) return pushShuffleUnsupported();
  return {ErrorCode::badMessage, "Baton does not support Spark's block message " + std::to_string(id)};
}

/// A call to a JVM's RpcEnv begins like OpenBlocks or UploadBlock, but has an address where they have the length of
/// an application's id, and then a serialized Java object.
bool isRpcEnvCall(std::string_view bytes) {
  using namespace std::string_view_literals;
  return static_cast<std::uint8_t>(bytes.front()) <= UploadBlock::kId && bytes.substr(1, 2) != "\0\0"sv &&
         bytes.substr(0, 2048).find("\xAC\xED\x00\x05"sv) != std::string_view::npos;
}

template <std::size_t Index = 0>
Result<BlockMessage> decodeAs(std::uint8_t id, const Buffer& bytes) {
  if constexpr (Index == std::variant_size_v<BlockMessage>) {
    return failure(unsupportedMessage(id));
  } else {
    using Message = std::variant_alternative_t<Index, BlockMessage>;
    if (id != Message::kId) return decodeAs<Index + 1>(id, bytes);
    try {
      Message message;
      FieldReader reader(bytes);
      std::apply([&](auto&... fields) { (reader.read(fields), ...); }, fieldsOf(message));
      return BlockMessage(std::move(message));
    } catch (const Error& error) {
      return failure(error.within(kMessageNames[Index]));
    }
  }
}

}  // namespace

std::string nameOf(const BlockMessage& message) { return std::string(kMessageNames[message.index()]); }

Buffer encode(BlockMessage message) {
  FieldWriter writer;
  std::visit(
      [&](auto& held) {
        writer.out.u8(held.kId);
        std::apply([&](const auto&... fields) { (writer.write(fields), ...); }, fieldsOf(held));
      },
      message);
  return Buffer(writer.out.take());
}

Result<BlockMessage> decode(const Buffer& bytes) {
  if (bytes.empty()) return failure(ErrorCode::badMessage, "the block message is empty");
  Result<BlockMessage> message = decodeAs(static_cast<std::uint8_t>(bytes.view().front()), bytes);
  if (!message && isRpcEnvCall(bytes.view())) {
    return failure(ErrorCode::badMessage, "this is a Baton server: it has no JVM RpcEnv endpoints, only blocks");
  }
  return message;
}

Error pushShuffleUnsupported() {
  return {ErrorCode::badMessage, "Baton does not support push-based shuffle: set spark.shuffle.push.enabled=false"};
}

}  // namespace baton::spark
