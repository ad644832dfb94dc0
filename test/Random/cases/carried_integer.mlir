// A loop's carried integer was given the range of its induction variable, and narrowed to 32 bits.
// target: sm_90
// schedule: #schedule.plan<version = 1, fusion = #schedule.fusion<stored = [["y"]], splits = {}>, tilings = [#schedule.tiling<kernel = "y", tiles = {k = 2048}>]>
// flags: --run-size=K=16
nautilus.spec @case() dynamic(K = 4096) {
  y = argmax[k < K](-inf)
  return y
}
