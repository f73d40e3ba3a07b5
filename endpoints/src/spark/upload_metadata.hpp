#pragma once

#include <baton/endpoints/block_data_manager.hpp>

// An executor reads an upload's metadata with its `spark.serializer`, as a storage level and a Scala class tag. These
// give a serialized level with one replica, at which it takes any bytes, and the class tag Any.
namespace baton::spark {

std::string javaUploadMetadata(StorageLevel level);
std::string kryoUploadMetadata(StorageLevel level);

}  // namespace baton::spark
