#pragma once

#include <baton/transport/stream.hpp>

#include <memory>
#include <string_view>

namespace baton::transport {

/// Spark's AES/CTR/NoPadding: one key stream each way, with no framing and no integrity.
std::unique_ptr<Stream> sparkCtrStream(std::unique_ptr<Stream> lower, std::string_view key, std::string_view readIv,
                                       std::string_view writeIv);

/// Spark's AES/GCM/NoPadding: counted messages, each in the streaming format of the Tink library.
std::unique_ptr<Stream> sparkGcmStream(std::unique_ptr<Stream> lower, std::string_view key);

}  // namespace baton::transport
