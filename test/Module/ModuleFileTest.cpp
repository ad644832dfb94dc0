#include "Sample.h"

#include "nautilus/Module/Error.h"
#include "nautilus/Module/ModuleFile.h"
#include "nautilus/Module/Shapes.h"

#include <gtest/gtest.h>

#include <fstream>
#include <random>

using namespace nautilus;

static std::string refusalOf(std::string_view bytes) {
  try {
    readModule(bytes);
    return "";
  } catch (const InputError &error) {
    return error.what();
  }
}

TEST(ModuleFile, ReadsTheFileOfVersion1) {
  std::ifstream file("version-1.module", std::ios::binary);
  Module module = readModule(std::string(std::istreambuf_iterator<char>(file), {}));
  EXPECT_EQ(writeModule(module), writeModule(sampleModule()));
  const Launch &launch = module.variants[0].launches[0];
  EXPECT_EQ(launch.arguments[0].box, (std::vector<uint32_t>{8, 64}));
  EXPECT_EQ(launch.registers, 40);
  EXPECT_EQ(module.variants[1].launches[0].registers, -1);
  EXPECT_EQ(module.variants[0].binary.size(), 3U);
}

TEST(ModuleFile, RefusesEveryTruncationAndEveryChangedByte) {
  const std::string whole = writeModule(sampleModule());
  ASSERT_EQ(refusalOf(whole), "");
  for (size_t i = 0; i < whole.size(); ++i) {
    std::string changed = whole;
    changed[i] ^= 4;
    EXPECT_NE(refusalOf(changed), "") << i;
    EXPECT_NE(refusalOf(whole.substr(0, i)), "") << i;
  }
  EXPECT_NE(refusalOf(whole + "x"), "");
}

TEST(ModuleFile, NamesAnotherVersion) {
  std::string bytes = writeModule(sampleModule());
  bytes[8] = 77;
  EXPECT_NE(refusalOf(bytes).find("version 77"), std::string::npos);
}

TEST(ModuleFile, RefusesNumbersThatReferToNothing) {
  void (*const spoilers[])(Module &) = {
      [](Module &m) { m.variants.pop_back(); },
      [](Module &m) { m.inputs[0].shape[0] = size(2); },
      [](Module &m) { m.inputs[0].shape[0].tokens.clear(); },
      [](Module &m) { m.inputs[0].shape[0].tokens.push_back({SizeExpr::Op::Add}); },
      [](Module &m) { m.results[0].element = static_cast<Element>(99); },
      [](Module &m) { m.variants[0].requirements[0].alignmentBytes = 0; },
      [](Module &m) { m.variants[0].requirements[0].buffer = 6; },
      [](Module &m) { m.variants[0].temporaries[0].slot = 3; },
      [](Module &m) { m.variants[0].launches[0].arguments[0].box.push_back(1); },
      [](Module &m) { m.variants[1].launches[0].arguments[0].buffer = 3; },
      [](Module &m) { m.variants[1].launches[0].arguments[1].dimension = 2; },
  };
  for (auto &spoil : spoilers) {
    Module module = sampleModule();
    spoil(module);
    EXPECT_NE(refusalOf(writeModule(module)).find("malformed"), std::string::npos) << &spoil - spoilers;
  }
}

// The checksum is mended, so that the reader and the validator meet the damage.
TEST(ModuleFile, WhatItAcceptsOfRandomDamageCanBeUsed) {
  constexpr size_t kHashAt = 20, kPayloadAt = 28;
  const std::string whole = writeModule(sampleModule());
  std::mt19937 random(1);
  int accepted = 0, rounds = 20000;
  for (int round = 0; round < rounds; ++round) {
    std::string bytes = whole;
    for (int changes = 1 + random() % 3; changes > 0; --changes)
      bytes[kPayloadAt + random() % (bytes.size() - kPayloadAt)] = random() % 2 ? random() % 8 : random();
    uint64_t hash = 0xcbf29ce484222325;
    for (unsigned char byte : bytes.substr(kPayloadAt))
      hash = (hash ^ byte) * 0x100000001b3;
    bytes.replace(kHashAt, 8, reinterpret_cast<const char *>(&hash), 8);
    try {
      Module module = readModule(bytes);
      std::vector<int64_t> offsets;
      for (const Variant &variant : module.variants)
        if (admits(module, variant, typicalSizes(module)))
          ASSERT_GE(layOutWorkspace(variant, typicalSizes(module), offsets), 0);
      ++accepted;
    } catch (const InputError &) {
    }
  }
  EXPECT_GT(accepted, 0);
  EXPECT_LT(accepted, rounds / 2);
}
