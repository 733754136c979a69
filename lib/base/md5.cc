#include "base/md5.h"

#include <md5.h>

namespace profvet {

uint64_t Md5Hash(Bytes bytes) {
  MD5_CTX context;
  MD5Init(&context);
  MD5Update(&context, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  uint8_t digest[MD5_DIGEST_LENGTH];
  MD5Final(digest, &context);
  return Load<uint64_t>(reinterpret_cast<const char*>(digest));
}

}  // namespace profvet
