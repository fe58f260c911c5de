; IR as clang 14 writes it: typed pointers, numbered values, and debug intrinsics.
%struct.node = type { i32, %struct.node*, i32 (%struct.node*)* }

@tail = internal global %struct.node { i32 2, %struct.node* null, i32 (%struct.node*)* @sum }, align 8
@head = internal global { i32, i8*, i8* } { i32 40, i8* bitcast (%struct.node* @tail to i8*), i8* null }, align 8

define internal i32 @sum(%struct.node* noundef %0) #0 {
  %2 = alloca %struct.node*, align 8
  %3 = bitcast %struct.node** %2 to i8*
  call void @llvm.lifetime.start.p0i8(i64 8, i8* nonnull %3) #1
  store %struct.node* %0, %struct.node** %2, align 8, !annotation !0
  call void @llvm.dbg.declare(metadata %struct.node** %2, metadata !1, metadata !DIExpression())
  %4 = load %struct.node*, %struct.node** %2, align 8
  call void @llvm.lifetime.end.p0i8(i64 8, i8* nonnull %3) #1
  %5 = icmp eq %struct.node* %4, null
  br i1 %5, label %13, label %6

6:                                                ; preds = %1
  %7 = getelementptr inbounds %struct.node, %struct.node* %4, i64 0, i32 1
  %8 = load %struct.node*, %struct.node** %7, align 8
  %9 = load i32 (%struct.node*)*, i32 (%struct.node*)** getelementptr inbounds (%struct.node, %struct.node* @tail, i64 0, i32 2), align 8
  %10 = call i32 %9(%struct.node* noundef %8) #1
  %rest = getelementptr inbounds %struct.node, %struct.node* %4, i64 0, i32 0
  %11 = load i32, i32* %rest, align 8
  %12 = add nsw i32 %11, %10
  br label %13

13:                                               ; preds = %1, %6
  %14 = phi i32 [ %12, %6 ], [ 0, %1 ]
  ret i32 %14
}

define dso_local i32 @main() #0 {
  %1 = call i32 bitcast (i32 (%struct.node*)* @sum to i32 (i8*)*)(i8* bitcast ({ i32, i8*, i8* }* @head to i8*))
  call void @show32(i32 %1)
  ret i32 0
}

declare void @llvm.lifetime.start.p0i8(i64 immarg, i8* nocapture) #1
declare void @llvm.lifetime.end.p0i8(i64 immarg, i8* nocapture) #1
declare void @llvm.dbg.declare(metadata, metadata, metadata) #1

attributes #0 = { nounwind uwtable "frame-pointer"="all" }
attributes #1 = { nounwind }

!0 = !{!"auto-init"}
!1 = !DILocalVariable(name: "n; }", arg: 1, scope: !2)
!2 = distinct !DISubprogram(name: "sum", spFlags: DISPFlagDefinition)
