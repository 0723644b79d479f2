tenure_module(planning
  best_fit.cpp bindings.cpp descent.cpp first_fit.cpp free_list.cpp greedy.cpp group_search.cpp groups.cpp
  instance.cpp orders.cpp packing.cpp precedences.cpp reordering.cpp repair.cpp search.cpp skyline.cpp
  solve.cpp stacking.cpp sweep.cpp)
