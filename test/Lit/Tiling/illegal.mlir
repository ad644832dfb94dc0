// RUN: nautilus-opt %s --nautilus-tile --verify-diagnostics

#i = #nautilus.expr<index(i, 8)>
#k = #nautilus.expr<index(k, 8)>
#y = #nautilus.expr<tensor(y: i64[8, 8])>

nautilus.program @unknown [] -> [#y] attributes {
    aligned = true, precision = "default", sizes = {}, target = "cpu",
    schedule = #schedule.plan<version = 1, tilings = [#schedule.tiling<kernel = "main", tiles = {j = 4}>]>} {
  // expected-error @below {{has a tile for 'j', but its indices are i, k}}
  nautilus.kernel @main parallel [#i] { nautilus.store #y [#i, #k] = #i serial [#k] }
}

nautilus.program @zero [] -> [#y] attributes {
    aligned = true, precision = "default", sizes = {}, target = "cpu",
    schedule = #schedule.plan<version = 1, tilings = [#schedule.tiling<kernel = "main", tiles = {i = 0}>]>} {
  // expected-error @below {{gives 'i' the extent 0 : i64; write a plain integer from 1 to 1048576}}
  nautilus.kernel @main parallel [#i] { nautilus.store #y [#i, #k] = #i serial [#k] }
}

nautilus.program @real [] -> [#y] attributes {
    aligned = true, precision = "default", sizes = {}, target = "cpu",
    schedule = #schedule.plan<version = 1, tilings = [#schedule.tiling<kernel = "main", tiles = {i = 1.5}>]>} {
  // expected-error @below {{gives 'i' the extent 1.5}}
  nautilus.kernel @main parallel [#i] { nautilus.store #y [#i, #k] = #i serial [#k] }
}

nautilus.program @serial [] -> [#y] attributes {
    aligned = true, precision = "default", sizes = {}, target = "cpu",
    schedule = #schedule.plan<version = 1, tilings = [#schedule.tiling<kernel = "main", tiles = {}, order = ["k"]>]>} {
  // expected-error @below {{has "k" in `order`, which takes the quoted names of parallel indices: i}}
  nautilus.kernel @main parallel [#i] { nautilus.store #y [#i, #k] = #i serial [#k] }
}

nautilus.program @twice [] -> [#y] attributes {
    aligned = true, precision = "default", sizes = {}, target = "cpu",
    schedule = #schedule.plan<version = 1, tilings = [#schedule.tiling<kernel = "main", tiles = {}, reversed = ["i", "i"]>]>} {
  // expected-error @below {{has "i" twice in `reversed`}}
  nautilus.kernel @main parallel [#i] { nautilus.store #y [#i, #k] = #i serial [#k] }
}

nautilus.program @group [] -> [#y] attributes {
    aligned = true, precision = "default", sizes = {}, target = "cpu",
    schedule = #schedule.plan<version = 1, tilings = [#schedule.tiling<kernel = "main", tiles = {}, group = 0>]>} {
  // expected-error @below {{has the group 0}}
  nautilus.kernel @main parallel [#i] { nautilus.store #y [#i, #k] = #i serial [#k] }
}

nautilus.program @missing [] -> [#y] attributes {
    aligned = true, precision = "default", sizes = {}, target = "cpu"} {
  // expected-error @below {{the tiling of kernel 'main' is missing}}
  nautilus.kernel @main parallel [#i] { nautilus.store #y [#i, #k] = #i serial [#k] }
}

nautilus.program @scope [] -> [#y] attributes {
    aligned = true, precision = "default", sizes = {}, target = "cpu",
    schedule = #schedule.plan<version = 1, tilings = [#schedule.tiling<kernel = "main", tiles = {}>]>} {
  nautilus.kernel @main parallel [#i] {
    // expected-error @below {{reads the index 'k', which is not in scope}}
    nautilus.store #y [#i, #i] = #k serial []
  }
}

nautilus.program @shadow [] -> [#y] attributes {
    aligned = true, precision = "default", sizes = {}, target = "cpu",
    schedule = #schedule.plan<version = 1, tilings = [#schedule.tiling<kernel = "main", tiles = {}>]>} {
  nautilus.kernel @main parallel [#i] {
    // expected-error @below {{needs an index with a name of its own in place of 'k'}}
    nautilus.store #y [#i, #k] = #nautilus.expr<sum[#k](#k)> serial [#k]
  }
}
