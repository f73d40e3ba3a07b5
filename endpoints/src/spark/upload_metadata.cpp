#include "spark/upload_metadata.hpp"

#include <baton/transport/spark_encoding.hpp>

namespace baton::spark {
namespace {

using namespace std::string_view_literals;

// Java's serialization of the pair, before and after the byte that holds the level's flags.
constexpr std::string_view kJavaBeforeFlags =
    "\254\355\0\5sr\0\14scala.Tuple2\1\373\335\315\42\3474z\2\0\2L\0\2_1t\0\22Ljava/lang/Object;L\0\2_2q\0~\0\1"
    "xpsr\0%org.apache.spark.storage.StorageLevela\372\243T\346yef\14\0\0xpw\2"sv;
constexpr std::string_view kJavaAfterFlags =
    "\1xsr\0)scala.reflect.ManifestFactory$AnyManifest\0\0\0\0\0\0\0\1\2\0\0xr\0-scala.reflect.ManifestFactory$"
    "PhantomManifest\0\0\0\0\0\0\0\1\2\0\1L\0\10toStringt\0\22Ljava/lang/String;xr\0/scala.reflect.ManifestFact"
    "ory$ClassTypeManifest\0\0\0\0\0\0\0\1\2\0\3L\0\6prefixt\0\16Lscala/Option;L\0\14runtimeClasst\0\21Ljava/la"
    "ng/Class;L\0\15typeArgumentst\0!Lscala/collection/immutable/List;xpsr\0&scala.runtime.ModuleSerializationP"
    "roxy\0\0\0\0\0\0\0\1\2\0\1L\0\13moduleClassq\0~\0\12xpvr\0\13scala.None$FP$\366S\312\224\254\2\0\0xr\0\14s"
    "cala.Option\376i7\375\333\16ft\2\0\0xpvr\0\20java.lang.Object\0\0\0\0\0\0\0\0\0\0\0xpsr\0002scala.collecti"
    "on.generic.DefaultSerializationProxy\0\0\0\0\0\0\0\3\3\0\1L\0\7factoryt\0\32Lscala/collection/Factory;xpsr"
    "\0*scala.collection.IterableFactory$ToFactory\0\0\0\0\0\0\0\3\2\0\1L\0\7factoryt\0\42Lscala/collection/Ite"
    "rableFactory;xpsq\0~\0\15vr\0 scala.collection.immutable.List$\0\0\0\0\0\0\0\3\2\0\0xpw\4\0\0\0\0xt\0\3Any"sv;

// Kryo's, around the bytes for "on disk" and "in memory". It names classes by the numbers that Spark 4.1 registers.
constexpr std::string_view kKryoBeforeFlags = "\x48\1\x0e\1\0\1\0\0\0"sv;
constexpr std::string_view kKryoAfterFlags = "\0\1\0scala.reflect.ManifestFactory$AnyManifes\xf4\1\1\0\0\0"sv;

std::uint8_t usesDisk(StorageLevel level) { return level != StorageLevel::memory ? 1 : 0; }
std::uint8_t usesMemory(StorageLevel level) { return level != StorageLevel::disk ? 1 : 0; }

}  // namespace

std::string javaUploadMetadata(StorageLevel level) {
  const auto flags = static_cast<std::uint8_t>((8 * usesDisk(level)) + (4 * usesMemory(level)));
  return SparkWriter().raw(kJavaBeforeFlags).u8(flags).raw(kJavaAfterFlags).take();
}

std::string kryoUploadMetadata(StorageLevel level) {
  return SparkWriter().raw(kKryoBeforeFlags).u8(usesDisk(level)).u8(usesMemory(level)).raw(kKryoAfterFlags).take();
}

}  // namespace baton::spark
