#include "spark/shuffle/registration_store.hpp"

#include <baton/base/text.hpp>
#include <baton/endpoints/checksums.hpp>
#include <baton/transport/spark_encoding.hpp>

#include <fcntl.h>
#include <fmt/format.h>

#include <charconv>

namespace baton::spark {
namespace {

constexpr std::string_view kRegistrationMagic = "BATONREG";
constexpr std::int32_t kRegistrationFormat = 1;

RegisteredExecutor readRegistrationFields(SparkReader& in) {
  const auto checksum = static_cast<std::uint32_t>(in.i32());
  if (checksum != crc32c(in.rest())) throw Error(ErrorCode::corrupt, "it does not match its checksum");
  BlockMessage message = orThrow(decode(Buffer(std::string(in.bytes()))));
  auto* registration = std::get_if<RegisterExecutor>(&message);
  if (registration == nullptr) throw Error(ErrorCode::corrupt, "it holds " + nameOf(message));
  checkRegistration(*registration);
  RegisteredExecutor executor{std::move(*registration)};
  executor.directories.resize(executor.registration.localDirs.size());
  for (std::string& directory : executor.directories) directory = in.bytes();
  return executor;
}

}  // namespace

std::string encodeRegistration(const RegisteredExecutor& executor) {
  SparkWriter out;
  out.bytes(encode(executor.registration).view());
  for (const std::string& directory : executor.directories) out.bytes(directory);
  const std::string fields = out.take();
  out.raw(kRegistrationMagic).i32(kRegistrationFormat).i32(static_cast<std::int32_t>(crc32c(fields))).raw(fields);
  return out.take();
}

Result<RegisteredExecutor> decodeRegistration(const Buffer& bytes) {
  SparkReader in(bytes.view());
  try {
    if (in.take(kRegistrationMagic.size()) != kRegistrationMagic) throw Error(ErrorCode::corrupt, "it has no header");
    if (const std::int32_t format = in.i32(); format > kRegistrationFormat) {
      return failure(ErrorCode::invalidArgument,
                     fmt::format("it has format {}, and this Baton reads only {}: upgrade Baton, or remove the file",
                                 format, kRegistrationFormat));
    }
    return readRegistrationFields(in);
  } catch (const Error& error) {
    return failure(ErrorCode::corrupt, error.what());
  }
}

RegistrationStore::RegistrationStore(const std::filesystem::path& directory)
    : directory_(std::filesystem::absolute(directory)),
      lock_(blocks::claimDirectory(FileSystem::native(), directory_)) {}

std::map<std::uint64_t, RegisteredExecutor> RegistrationStore::load(const Logger& logger) const {
  std::map<std::uint64_t, RegisteredExecutor> executors;
  for (const auto& entry : std::filesystem::directory_iterator(directory_)) {
    const std::string name = entry.path().filename();
    std::uint64_t number = 0;
    std::from_chars(name.data(), name.data() + name.size(), number);
    if (entry.path().filename() != std::filesystem::path(pathOf(number)).filename()) continue;
    Result<RegisteredExecutor> executor = decodeRegistration(Buffer::fromFile(entry.path()));
    if (executor) {
      executors.emplace(number, std::move(*executor));
    } else if (executor.error().code() == ErrorCode::corrupt) {
      logger.write(LogLevel::warning, fmt::format("dropping the damaged registration {}: {}",
                                                  inQuotes(entry.path().native()), executor.error().what()));
      remove(number);
    } else {
      throw executor.error().within(inQuotes(name));
    }
  }
  return executors;
}

void RegistrationStore::save(std::uint64_t number, const RegisteredExecutor& executor) const {
  blocks::WritableFile file(FileSystem::native(), directory_ + "/registration.new", O_WRONLY | O_CREAT | O_TRUNC);
  file.write(0, encodeRegistration(executor));
  file.sync();
  file.renameTo(pathOf(number));
  blocks::syncDirectory(FileSystem::native(), directory_);
}

void RegistrationStore::remove(std::uint64_t number) const { FileSystem::native().remove(pathOf(number).c_str()); }

std::string RegistrationStore::pathOf(std::uint64_t number) const {
  return fmt::format("{}/{}.executor", directory_, number);
}

}  // namespace baton::spark
