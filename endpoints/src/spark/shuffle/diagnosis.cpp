#include "spark/shuffle/diagnosis.hpp"

#include "block_rules.hpp"
#include "spark/shuffle/confinement.hpp"

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>

#include <algorithm>

namespace baton::spark {
namespace {

struct ChecksumAlgorithm {
  std::string_view name;
  std::uint32_t ofNothing;
  std::uint32_t (*extend)(std::string_view bytes, std::uint32_t previous);
};

template <auto Extend>
std::uint32_t viaIsal(std::string_view bytes, std::uint32_t previous) {
  return Extend(previous, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
}

constexpr std::array kChecksumAlgorithms{ChecksumAlgorithm{"ADLER32", 1, viaIsal<isal_adler32>},
                                         ChecksumAlgorithm{"CRC32", 0, viaIsal<crc32_gzip_refl>},
                                         ChecksumAlgorithm{"CRC32C", 0, crc32c}};

std::uint32_t checksumOf(const Buffer& partition, const ChecksumAlgorithm& algorithm) {
  std::uint32_t checksum = algorithm.ofNothing;
  for (std::uint64_t at = 0; at < partition.size(); at += blocks::kPieceSize) {
    const Buffer piece = partition.slice(at, std::min(blocks::kPieceSize, partition.size() - at));
    checksum = algorithm.extend(piece.view(), checksum);
  }
  return checksum;
}

}  // namespace

Cause diagnose(const DiagnoseCorruption& request, const RegisteredExecutor& executor, IndexCache& indexes) {
  const Buffer partition = indexes.find(executor, {request.mapId, request.shuffleId, request.reduceId});
  const auto* algorithm = std::ranges::find(kChecksumAlgorithms, request.algorithm, &ChecksumAlgorithm::name);
  if (algorithm == kChecksumAlgorithms.end()) return Cause::unsupportedAlgorithm;
  try {
    const auto checksums =
        openConfined(executor.pathOf(request.shuffleId, request.mapId, "checksum." + request.algorithm));
    const std::int64_t written = numberAt(*checksums, request.reduceId);
    if (written != checksumOf(partition, *algorithm)) return Cause::disk;
    return written != request.checksum ? Cause::network : Cause::checksumsAgree;
  } catch (const Error&) {
    return Cause::unknown;
  }
}

}  // namespace baton::spark
